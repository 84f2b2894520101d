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
"""Our manifests begin with these bytes, so even a truncated one is known to be ours."""
RUN_IT_AGAIN = "Running its configuration writes it again."
"""This is the remedy for a lost file that holds no result."""
OR = "; or "
"""This text separates the several uses that are made of one data set."""


class VariantEntry(BaseModel):
    """This entry describes one label of a study: a method with one value for every setting."""

    method: str
    label: str
    typed_label: str = ""
    """If the user typed a label, that is how `label` starts."""
    title: str
    """The title is the label without its swept values."""
    row: str
    """A row names the variant across problems. The values of a tuned sweep share one row."""
    problem: int = 0
    """This number is the position of the variant's problem in the study's `problems`."""
    changes: dict[str, Any]
    """The variant differs from the study's plain form of the method in these settings."""
    sweep: dict[str, Any]
    """The sweep gives the variant's value of each swept setting, even an unchanged one."""
    overrides: dict[str, Any] = Field(default_factory=dict)
    """Overrides are the study's settings that the variant changes and its label leaves out."""
    adapted: bool = False
    """A variant is adapted if its method was made for another scenario of labels."""

    rounds: int
    """These rounds follow any warm-up. A variant that ends with its warm-up has 0."""
    evaluate_every: int = 1
    has_warmup: bool = False
    """Only a supervised warm-up counts here. FedCor's GP warm-up is among the rounds."""
    mixing_period: int | None = None
    """A residual connection in the variant's last phase mixes once in so many steps."""
    selector: str
    selects: bool = False
    """A variant selects if a selector chooses its cohorts."""
    role: ComparedAs = "rival"
    colour: str = ""
    round_name: str = "Round"
    outputs: list[Output] = Field(default_factory=list)
    has_own_code: bool = False
    has_personal_models: bool = False
    """Clients with personal models use those, and not the global one."""

    def may_record(self, output: Output) -> bool:
        """Return whether the variant's runs may have this output. Users' code may record any."""
        return output in self.outputs or self.has_own_code

    def public_name(self, name: str) -> str:
        """Return a name of the variant without paths, except in a label that the user typed."""
        generated = name.removeprefix(self.typed_label)
        return self.typed_label + str(without_paths(generated))


class RunEntry(VariantEntry):
    """This entry describes one variant at one seed. Studies may share a key."""

    key: Key
    seed: int
    is_built_in: bool = False
    """A run is built in if its data, code and any pretrained weights are ours, and so public."""


class DataEntry(BaseModel):
    """This entry describes the data of a study, or of one of its problems."""

    dataset: str
    """This caption describes the data, as in `CIFAR-10, subset of at most 400 training images`."""
    data_title: str
    """The title is the data's bare name, such as `CIFAR-10`."""
    built_in: dict[str, Any] | None = None
    """A built-in data set has its `dataset` settings here. Any other has None."""
    own_images: bool = False
    splits_lesions: bool = False
    """ISIC's split by image splits lesions: it puts photographs of one lesion on both sides."""
    data: dict[str, str] = Field(default_factory=dict)
    """These texts sum up the data as it was read, each under a heading."""
    use_of_data: dict[str, str] = Field(default_factory=dict)
    """These texts say how the study uses the data, each under a heading such as its clients."""
    test_sites: dict[str, list[int]] = Field(default_factory=dict)
    """Each site has a list of its images' positions in the test set."""


class ProblemEntry(BaseModel):
    """This entry describes a problem: some data, its partition, and where the labels lie."""

    settings: dict[str, Any] = Field(default_factory=dict)
    """Only the settings in which the study's problems differ are given here."""
    is_the_studys: bool = True
    """The study's own problem is the one that its settings state, before any variant's changes."""
    other_data: DataEntry | None = None
    """A problem has other data only if it does not use the study's."""

    def without_paths(self) -> Self:
        return self.model_copy(update={"settings": without_paths(self.settings)})


class StudyEntry(DataEntry):
    """This entry describes a study, with its data and all its runs."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    name: str
    note: str = ""
    preset: str
    """The study extends this preset, such as `fedcor/cifar10-dir`."""
    experiment: str
    """The preset stands for this experiment of its paper, such as `cbafed/table-1`."""
    paper_dataset: str
    """The preset names this data set, though the study may have used another."""
    reductions: list[str]
    """Each reduction words one difference from the preset. The paper's settings have none."""
    changed: list[str]
    """The study's settings of these names differ from its preset's."""
    poses_other_problem: bool = Field(alias="own")
    """A study with other data, labels or clients than its preset's tests no claim."""
    settings: dict[str, Any]
    """These settings, such as `model`, `rounds` and `target`, belong to the study as a whole."""
    problems: list[ProblemEntry]
    baseline: list[str] = Field(default_factory=list)
    """The baseline has one label in each problem, or all the labels of a tuned sweep."""
    tuned: dict[str, list[str]] = Field(default_factory=dict)
    """Each sweep that is tuned on the validation split has its labels here, under its name."""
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
        """A study has one variant for each label among its runs."""
        by_label = {run.label: run for run in self.runs}
        return list(by_label.values())

    def data_of(self, variant: VariantEntry) -> DataEntry:
        return self.problems[variant.problem].other_data or self

    @property
    def data_sets(self) -> list[DataEntry]:
        """Each of the study's problems has an entry here, even if several share their data."""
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
    """The configuration file of this name lists the runs."""
    title: str = ""
    paper: str
    dataset: str
    cost: str
    """The cost is an estimate of the runs' time on one CPU core, in words."""


class Manifest(BaseModel):
    """A manifest lists the studies and runs of one configuration, whether they have run or not."""

    format: int = FORMAT
    name: str
    title: str = ""
    note: str
    """The note is a caveat that every table, caption and page repeats."""
    command: str
    config: str = ""
    """A scale is given by its name, and a file by its path from the folder that it was run in."""
    studies: list[StudyEntry]
    has_overview: bool = False
    outstanding: list[Outstanding] = Field(default_factory=list)

    @property
    def runs(self) -> list[RunEntry]:
        return list(chain.from_iterable(study.runs for study in self.studies))

    @property
    def keys(self) -> list[str]:
        """Each run's key is listed once, however many studies share the run."""
        return list(dict.fromkeys(run.key for run in self.runs))

    def without_paths(self) -> Self:
        """Return the manifest without the paths that users typed, which may name their home."""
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
