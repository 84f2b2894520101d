"""What a results folder is meant to hold: the planner writes it, the analysis reads it."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from fedrepro.declarations import Output, Role
from fedrepro.errors import Damaged, InputError
from fedrepro.files import read_json, update_text
from fedrepro.privacy import without_paths
from fedrepro.store.integrity import reading, with_checksum
from fedrepro.store.record import FORMAT, INVENTORY, KEY, Key
from fedrepro.store.upgrade.files import in_todays_form
from fedrepro.store.upgrade.folders import has_format_1_runs
from fedrepro.store.upgrade.manifests import upgraded_manifest

OR = "; or "
OPENING = b'{"format":'


class VariantEntry(BaseModel):
    """One label of a study: a method with one value for every setting."""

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
    """It has 0 if it ends with its warm-up."""
    evaluate_every: int = 1
    has_warmup: bool = False
    mixing_period: int | None = None
    """The steps between the mixes of a residual connection in its last phase."""
    selector: str
    selects: bool = False
    """Whether a selector chooses its cohorts."""
    role: Role = "rival"
    colour: str = ""
    round_name: str = "Round"
    outputs: list[Output] = Field(default_factory=list)
    has_own_code: bool = False
    has_personal_models: bool = False
    """Whether its clients use models of their own, and not the global one."""

    def may_record(self, output: Output) -> bool:
        """A user's code may record anything, and only training shows what it does."""
        return output in self.outputs or self.has_own_code

    def public(self, name: str) -> str:
        """Return a name that was made for it, with no path but what was typed as its label."""
        return self.typed_label + str(without_paths(name.removeprefix(self.typed_label)))


class RunEntry(VariantEntry):
    """One variant at one seed. Studies may share a key."""

    key: Key
    seed: int
    is_built_in: bool = False
    """Whether its data, its code and any pretrained weights are ours, so that anyone has them."""


class DataEntry(BaseModel):
    """The data of a study, or of one of its problems."""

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
    """The same for what the study made of it, such as clients."""
    test_sites: dict[str, list[int]] = Field(default_factory=dict)
    """The positions of each site's images in the test set."""


class ProblemEntry(BaseModel):
    """Data, a partition and where the labels lie."""

    settings: dict[str, Any] = Field(default_factory=dict)
    """Its values of the settings in which the study's problems differ."""
    is_the_studys: bool = True
    """Whether it is the problem that the study itself states."""
    other_data: DataEntry | None = None


class StudyEntry(DataEntry):
    name: str
    note: str = ""
    preset: str
    """The preset that the study extends, such as `fedcor/cifar10-dir`."""
    experiment: str
    """The paper's experiment that the preset stands for, such as `cbafed/table-1`."""
    paper_dataset: str
    """The preset's data set, whichever one was used."""
    reductions: list[str]
    """Each way in which the study differs from its preset. None at the paper's settings."""
    changed: list[str]
    """The names of the study's own settings among those."""
    own: bool
    """Whether it poses another problem than its preset, and is not just a cheaper version."""
    settings: dict[str, Any]
    """The study's own settings, such as `model`, `rounds` and `target`."""
    problems: list[ProblemEntry]
    baseline: list[str] = Field(default_factory=list)
    """Its label in each problem, or all the labels of a sweep that is tuned."""
    tuned: dict[str, list[str]] = Field(default_factory=dict)
    """The labels of each sweep whose value is chosen on the validation split, by its name."""
    runs: list[RunEntry]

    def without_paths(self) -> Self:
        variants = {variant.label: variant for variant in self.variants}
        labels = told_apart({label: each.public(label) for label, each in variants.items()})
        rows = told_apart({each.row: each.public(each.row) for each in variants.values()})
        grids = told_apart(
            {name: variants[grid[0]].public(name) for name, grid in self.tuned.items()}
        )
        may_have_paths = {"reductions", "settings", "runs"}
        public = without_paths(self.model_dump(include=may_have_paths))
        public["problems"] = [
            problem.model_copy(update={"settings": without_paths(problem.settings)})
            for problem in self.problems
        ]
        for run, before in zip(public["runs"], self.runs, strict=True):
            run["typed_label"] = before.typed_label
            run["label"] = labels[before.label]
            run["title"] = before.public(before.title)
            run["row"] = rows[before.row]
        public["baseline"] = [labels[label] for label in self.baseline]
        public["tuned"] = {
            grids[name]: [labels[label] for label in grid] for name, grid in self.tuned.items()
        }
        return self.model_validate(self.model_dump() | public)

    @property
    def variants(self) -> list[VariantEntry]:
        return list({run.label: run for run in self.runs}.values())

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
        is_set = (self.settings.get(name) is not None for name in ("labels", "labelled_clients"))
        return self.paper == "cbafed" or any(is_set)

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
    """The runs of one paper on one data set that another configuration lists, and nobody has."""

    source: str
    title: str = ""
    paper: str
    dataset: str
    cost: str
    """An estimate for one CPU core."""


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    title: str = ""
    note: str
    """A caveat that every table, caption and page repeats."""
    command: str
    config: str = ""
    """The scale, or the file from the folder that it was run in."""
    studies: list[StudyEntry]
    has_overview: bool = False
    outstanding: list[Outstanding] = Field(default_factory=list)

    @property
    def runs(self) -> list[RunEntry]:
        return [run for study in self.studies for run in study.runs]

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(run.key for run in self.runs))

    def without_paths(self) -> Self:
        """Reports show what users typed, which may hold the name of their home folder."""
        return self.model_copy(update={"studies": [each.without_paths() for each in self.studies]})

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / "manifest.json"
        if not is_results_folder(folder):
            raise InputError(f"{folder} is not a results folder, as it lacks our {path.name}.")
        try:
            with reading(path):
                return cls.model_validate(in_todays_form(path, upgraded_manifest))
        except Damaged as error:
            raise error.advising("Running its configuration writes it again.") from error

    def write(self, folder: Path) -> None:
        stored = with_checksum(self.model_dump(mode="json"))
        text = json.dumps(stored, ensure_ascii=False, separators=(",", ":"))
        update_text(folder / "manifest.json", text + "\n")


def data_sets(studies: list[StudyEntry]) -> list[tuple[str, dict[str, str]]]:
    """Return each data set's name and summary, with the uses that all its studies make of it."""
    sharing: dict[object, list[DataEntry]] = {}
    for study in studies:
        for entry in study.data_sets:
            if entry.data:
                sharing.setdefault((entry.dataset, *entry.data.items()), []).append(entry)
    summaries = []
    for entries in sharing.values():
        uses = joint_uses([entry.use_of_data for entry in entries])
        summaries.append((entries[0].dataset, entries[0].data | uses))
    return summaries


def joint_uses(uses: list[dict[str, str]]) -> dict[str, str]:
    """Under each heading, list each distinct use once."""
    texts: dict[str, list[str]] = {}
    for use in uses:
        for heading, text in use.items():
            texts.setdefault(heading, []).extend(text.split(OR))
    return {heading: OR.join(dict.fromkeys(found)) for heading, found in texts.items()}


def is_results_folder(folder: Path) -> bool:
    """Whether it has a manifest that we wrote, be it whole or not. Other programs use the name."""
    path = folder / "manifest.json"
    if not path.is_file():
        return False
    if has_sealed_runs(folder):
        return True
    try:
        stored = read_json(path)
    except Damaged:
        return path.read_bytes().startswith(OPENING) or has_format_1_runs(folder)
    return isinstance(stored, dict) and {"format", "studies"} <= stored.keys()


def has_sealed_runs(folder: Path) -> bool:
    files = folder.glob("*/*.zip") if (folder / INVENTORY).exists() else ()
    return any(KEY.fullmatch(path.stem) for path in files)
