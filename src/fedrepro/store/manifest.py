"""Defines the manifest, which says what a results folder is meant to hold.

The planner writes it, and the analysis reads it. The stored names of its fields never change.
"""

import json
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from fedrepro.declarations import ComparedAs, Output
from fedrepro.errors import Damaged, InputError
from fedrepro.files import read_json, update_text
from fedrepro.privacy import without_paths
from fedrepro.store.integrity import reading, with_checksum
from fedrepro.store.record import FORMAT, INVENTORY, KEY, MANIFEST, Key
from fedrepro.store.upgrade.files import in_todays_form
from fedrepro.store.upgrade.folders import has_format_1_runs
from fedrepro.store.upgrade.manifests import upgraded_manifest

OPENING = b'{"format":'
"""Our manifests begin so, which tells even one that is cut short from another program's."""
RUN_IT_AGAIN = "Running its configuration writes it again."
"""This is the remedy for a lost file that holds no result."""
OR = "; or "
"""This parts the several uses that are made of one data set."""


class VariantEntry(BaseModel):
    """This entry describes one label of a study: a method with one value for every setting."""

    method: str
    label: str
    typed_label: str = ""
    """The start of the label, if the user gave it."""
    title: str
    """The label without its swept values."""
    row: str
    """Its name beside other problems' variants. The values of a tuned sweep share one."""
    problem: int = 0
    """The position of its problem among the study's."""
    changes: dict[str, Any]
    """Settings in which it differs from the study's plain form of the method."""
    sweep: dict[str, Any]
    """The swept settings with its values, changed or not."""
    overrides: dict[str, Any] = Field(default_factory=dict)
    """The study's settings that it changes, where its label does not say so."""
    adapted: bool = False
    """Whether its method was made for another scenario of labels."""

    rounds: int
    """The rounds after its warm-up, which are 0 if it ends with that."""
    evaluate_every: int = 1
    has_warmup: bool = False
    """Whether it has a supervised warm-up. FedCor's GP warm-up is among its rounds."""
    mixing_period: int | None = None
    """The steps between the mixes of a residual connection in its last phase."""
    selector: str
    selects: bool = False
    """Whether a selector chooses its cohorts."""
    role: ComparedAs = "rival"
    colour: str = ""
    round_name: str = "Round"
    outputs: list[Output] = Field(default_factory=list)
    has_own_code: bool = False
    has_personal_models: bool = False
    """Whether its clients use models of their own, and not the global one."""

    def may_record(self, output: Output) -> bool:
        """Return whether its runs may have this output. Users' code may record anything."""
        return output in self.outputs or self.has_own_code

    def public_name(self, name: str) -> str:
        """Return one of its names without paths, but for any that the user typed as its label."""
        generated = name.removeprefix(self.typed_label)
        return self.typed_label + str(without_paths(generated))


class RunEntry(VariantEntry):
    """This entry describes one variant at one seed. Studies may share a key."""

    key: Key
    seed: int
    is_built_in: bool = False
    """Whether its data, its code and any pretrained weights are ours, so that anyone has them."""


class DataEntry(BaseModel):
    """This entry describes the data of a study, or of one of its problems."""

    dataset: str
    """A caption for it, such as `CIFAR-10, subset of at most 400 training images`."""
    data_title: str
    """What it is called, such as `CIFAR-10`."""
    built_in: dict[str, Any] | None = None
    """The settings under `dataset`, if they name a built-in data set."""
    own_images: bool = False
    splits_lesions: bool = False
    """Whether it has ISIC's split by image, which puts photographs of one lesion on both sides."""
    data: dict[str, str] = Field(default_factory=dict)
    """What was read of the data, by heading."""
    use_of_data: dict[str, str] = Field(default_factory=dict)
    """What the study made of the data, such as its clients, by heading."""
    test_sites: dict[str, list[int]] = Field(default_factory=dict)
    """The positions of each site's images in the test set."""


class ProblemEntry(BaseModel):
    """This entry describes a problem: some data, its partition, and where the labels lie."""

    settings: dict[str, Any] = Field(default_factory=dict)
    """Its values of the settings in which the study's problems differ."""
    is_the_studys: bool = True
    """Whether it is the problem that the study itself states."""
    other_data: DataEntry | None = None
    """Its data, if that is not the study's."""

    def without_paths(self) -> Self:
        return self.model_copy(update={"settings": without_paths(self.settings)})


class StudyEntry(DataEntry):
    """This entry describes a study, with its data and all its runs."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    name: str
    note: str = ""
    preset: str
    """The preset that the study extends, such as `fedcor/cifar10-dir`."""
    experiment: str
    """The paper's experiment that the preset stands for, such as `cbafed/table-1`."""
    paper_dataset: str
    """The preset's data set, whichever one was used."""
    reductions: list[str]
    """Each way in which the study differs from its preset. It is empty at the paper's settings."""
    changed: list[str]
    """The names of the study's settings that differ from its preset's."""
    poses_other_problem: bool = Field(alias="own")
    """Whether it has other data, labels or clients than its preset, so that it tests no claim."""
    settings: dict[str, Any]
    """The study's own settings, such as `model`, `rounds` and `target`."""
    problems: list[ProblemEntry]
    baseline: list[str] = Field(default_factory=list)
    """The baseline's label in each problem, or all the labels of a sweep that is tuned."""
    tuned: dict[str, list[str]] = Field(default_factory=dict)
    """The labels of each sweep whose value is chosen on the validation split, by its name."""
    runs: list[RunEntry]

    def without_paths(self) -> Self:
        """Return the entry with no paths in its settings or its names, which stay distinct."""
        variants = {variant.label: variant for variant in self.variants}
        labels = {}
        rows = {}
        for variant in variants.values():
            labels[variant.label] = variant.public_name(variant.label)
            rows[variant.row] = variant.public_name(variant.row)
        labels = told_apart(labels)
        rows = told_apart(rows)

        public = without_paths(self.model_dump(include={"reductions", "settings", "runs"}))
        for public_run, run in zip(public["runs"], self.runs, strict=True):
            public_run["typed_label"] = run.typed_label
            public_run["label"] = labels[run.label]
            public_run["title"] = run.public_name(run.title)
            public_run["row"] = rows[run.row]
        public["problems"] = [problem.without_paths() for problem in self.problems]
        public["baseline"] = [labels[label] for label in self.baseline]

        sweeps = {name: variants[swept[0]].public_name(name) for name, swept in self.tuned.items()}
        public["tuned"] = {}
        for name, public_name in told_apart(sweeps).items():
            public["tuned"][public_name] = [labels[label] for label in self.tuned[name]]
        return self.model_validate(self.model_dump() | public)

    @property
    def variants(self) -> list[VariantEntry]:
        """One entry for each label."""
        by_label = {run.label: run for run in self.runs}
        return list(by_label.values())

    def data_of(self, variant: VariantEntry) -> DataEntry:
        return self.problems[variant.problem].other_data or self

    @property
    def data_sets(self) -> list[DataEntry]:
        """The data of each of its problems."""
        return [problem.other_data or self for problem in self.problems]

    @property
    def paper(self) -> str:
        return self.preset.partition("/")[0]

    @property
    def has_few_labels(self) -> bool:
        if self.paper == "cbafed":
            return True
        return any(self.settings.get(name) is not None for name in ("labels", "labelled_clients"))

    @property
    def has_simulated_clients(self) -> bool:
        return self.settings.get("partition") != "sites" and self.settings["clients"] > 1


def told_apart(names: dict[str, str]) -> dict[str, str]:
    """Number each name that an earlier one equals, as happens if they differed only in a path."""
    distinct: dict[str, str] = {}
    taken = set()
    for position, (key, name) in enumerate(names.items(), 1):
        distinct[key] = f"{name} ({position})" if name in taken else name
        taken.add(distinct[key])
    return distinct


class Outstanding(BaseModel):
    """These are one paper's runs on one data set, which another file lists and nobody has."""

    source: str
    """The name of the configuration's file."""
    title: str = ""
    paper: str
    dataset: str
    cost: str
    """An estimate of their time on one CPU core, in words."""


class Manifest(BaseModel):
    """A manifest lists the studies and runs of one configuration, whether they have run or not."""

    format: int = FORMAT
    name: str
    title: str = ""
    note: str
    """A caveat that every table, caption and page repeats."""
    command: str
    config: str = ""
    """The scale's name, or the path of the file from the folder that it was run in."""
    studies: list[StudyEntry]
    has_overview: bool = False
    outstanding: list[Outstanding] = Field(default_factory=list)

    @property
    def runs(self) -> list[RunEntry]:
        return list(chain.from_iterable(study.runs for study in self.studies))

    @property
    def keys(self) -> list[str]:
        """The key of each distinct run."""
        return list(dict.fromkeys(run.key for run in self.runs))

    def without_paths(self) -> Self:
        """Return it without the paths that users typed, which may name their home folder."""
        studies = [study.without_paths() for study in self.studies]
        return self.model_copy(update={"studies": studies})

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not is_results_folder(folder):
            raise InputError(f"{folder} is not a results folder, as it lacks our {path.name}.")
        try:
            with reading(path):
                return cls.model_validate(in_todays_form(path, upgraded_manifest))
        except Damaged as error:
            raise error.advising(RUN_IT_AGAIN) from error

    def write(self, folder: Path) -> None:
        stored = with_checksum(self.model_dump(mode="json"))
        text = json.dumps(stored, ensure_ascii=False, separators=(",", ":"))
        update_text(folder / MANIFEST, text + "\n")


def data_summaries(studies: list[StudyEntry]) -> list[tuple[str, dict[str, str]]]:
    """Return each data set's name and summary, with the uses that all its studies make of it."""
    entries_by_data = defaultdict(list)
    for study in studies:
        for entry in study.data_sets:
            if entry.data:
                entries_by_data[entry.dataset, *entry.data.items()].append(entry)
    summaries = []
    for entries in entries_by_data.values():
        uses = joint_uses([entry.use_of_data for entry in entries])
        summaries.append((entries[0].dataset, entries[0].data | uses))
    return summaries


def joint_uses(uses: list[dict[str, str]]) -> dict[str, str]:
    """Join several uses of a data set, so that each distinct one stands once under its heading."""
    texts_by_heading = defaultdict(list)
    for use in uses:
        for heading, text in use.items():
            texts_by_heading[heading].extend(text.split(OR))
    return {heading: OR.join(dict.fromkeys(texts)) for heading, texts in texts_by_heading.items()}


def is_results_folder(folder: Path) -> bool:
    """Return whether the folder has a manifest that we wrote, be it whole or not."""
    path = folder / MANIFEST
    if not path.is_file():
        return False
    if has_sealed_runs(folder):
        return True
    try:
        stored = read_json(path)
    except Damaged:
        return path.read_bytes().startswith(OPENING) or has_format_1_runs(folder)
    return isinstance(stored, dict) and {"format", "studies"} <= stored.keys()


def has_foreign_manifest(folder: Path) -> bool:
    """Return whether the folder has a manifest.json of another program's. Many use that name."""
    return (folder / MANIFEST).exists() and not is_results_folder(folder)


def has_sealed_runs(folder: Path) -> bool:
    if not (folder / INVENTORY).exists():
        return False
    return any(KEY.fullmatch(path.stem) for path in folder.glob("*/*.zip"))
