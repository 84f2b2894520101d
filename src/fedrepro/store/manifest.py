"""What a results folder is meant to hold: the planner writes it, the analysis reads it."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError

from fedrepro.data.spec import FORMATS
from fedrepro.errors import Damaged, InputError
from fedrepro.files import read_json, update_text
from fedrepro.privacy import without_paths
from fedrepro.store.cache import FORMAT, KEY

OPENING = b'{"format":'
SCENARIO = {
    "labels",
    "labelled_images",
    "labelled_clients",
    "partition",
    "concentration",
    "concentrations",
    "shards_per_client",
}


class RunEntry(BaseModel):
    """One method of a study at one seed. Studies may share a key."""

    key: str = Field(pattern=f"^{KEY.pattern}$")
    method: str
    label: str
    seed: int
    changes: dict[str, Any]
    """Settings in which this run differs from the study's plain form of the method."""
    sweep: dict[str, Any]
    """The swept settings with this run's values, changed or not."""
    adapted: bool = False
    """Whether its method was made for another scenario of labels."""


class StudyEntry(BaseModel):
    name: str
    note: str = ""
    preset: str
    """The preset that the study extends, such as `fedcor/cifar10-dir`."""
    experiment: str
    """The paper's experiment that the preset stands for, such as `cbafed/table-1`."""
    paper_dataset: str
    """The preset's data set, whichever one was used."""
    dataset: str
    """The data that was used, in words."""
    own_images: bool = False
    reductions: list[str]
    """Each way in which the study differs from its preset. None at the paper's settings."""
    settings: dict[str, Any]
    """The study's own settings, such as `model`, `rounds` and `target`."""
    data: dict[str, str] = Field(default_factory=dict)
    """What was read of the data, by heading."""
    use_of_data: dict[str, str] = Field(default_factory=dict)
    """The same for what the study made of it, such as clients."""
    test_sites: dict[str, list[int]] = Field(default_factory=dict)
    """The positions of each site's images in the test set."""
    baseline: list[str] = Field(default_factory=list)
    """Its label, or all the labels of a sweep that is tuned."""
    tuned: dict[str, list[str]] = Field(default_factory=dict)
    """The labels of each sweep whose value is chosen on the validation split, by its name."""
    runs: list[RunEntry]

    def without_paths(self) -> Self:
        labels: dict[str, str] = {}
        for label in dict.fromkeys(run.label for run in self.runs):
            short = without_paths(label)
            labels[label] = f"{short} ({len(labels) + 1})" if short in labels.values() else short
        typed = without_paths(self.model_dump(include={"reductions", "settings", "runs"}))
        for run, before in zip(typed["runs"], self.runs, strict=True):
            run["label"] = labels[before.label]
        typed["baseline"] = [labels[label] for label in self.baseline]
        typed["tuned"] = {
            without_paths(name): [labels[label] for label in grid]
            for name, grid in self.tuned.items()
        }
        return self.model_validate(self.model_dump() | typed)

    @property
    def paper(self) -> str:
        return self.preset.partition("/")[0]

    @property
    def scenario(self) -> str:
        return str((self.settings.get("labels") or {}).get("at", "labelled-clients"))

    @property
    def has_few_labels(self) -> bool:
        is_set = (self.settings.get(name) is not None for name in ("labels", "labelled_clients"))
        return self.paper == "cbafed" or any(is_set)

    @property
    def has_simulated_clients(self) -> bool:
        return self.settings.get("partition") != "sites" and self.settings["clients"] > 1

    @property
    def entrants(self) -> dict[str, list[str]]:
        """The methods that are compared, by name, with their labels. A tuned one has several."""
        names = {label: name for name, grid in self.tuned.items() for label in grid}
        listed = (names.get(run.label, run.label) for run in self.runs)
        return {name: self.tuned.get(name, [name]) for name in listed}

    @property
    def changed(self) -> set[str]:
        """The settings that `reductions` names."""
        return {each.partition(":")[0] for each in self.reductions}

    @property
    def own(self) -> bool:
        """Whether it has other data or another scenario, and is not just a cheaper version."""
        data = self.dataset.partition(",")[0].removesuffix(" sample")
        return data != FORMATS[self.paper_dataset] or bool(self.changed & SCENARIO)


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

    def without_paths(self) -> Self:
        """Reports show what users typed, which may hold the name of their home folder."""
        return self.model_copy(update={"studies": [each.without_paths() for each in self.studies]})

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / "manifest.json"
        if not is_results_folder(folder):
            raise InputError(f"{folder} is not a results folder: it has no manifest of fedrepro's.")
        try:
            stored = read_json(path)
            if stored["format"] > FORMAT:
                raise InputError(f"{folder} was written by a newer fedrepro. Upgrade to read it.")
            return cls.model_validate(stored)
        except (Damaged, ValidationError, TypeError) as error:
            raise Damaged(path, "Running its configuration writes it again.") from error

    def write(self, folder: Path) -> None:
        update_text(folder / "manifest.json", self.model_dump_json() + "\n")


def data_sets(studies: list[StudyEntry]) -> list[tuple[str, dict[str, str]]]:
    """Each data set's name and summary, with the uses that all its studies make of it."""
    sharing: dict[object, list[StudyEntry]] = {}
    for study in (each for each in studies if each.data):
        sharing.setdefault((study.dataset, *study.data.items()), []).append(study)
    found = []
    for group in sharing.values():
        uses: dict[str, list[str]] = {}
        for heading, text in dict.fromkeys(
            use for each in group for use in each.use_of_data.items()
        ):
            uses.setdefault(heading, []).append(text)
        joined = {heading: "; or ".join(texts) for heading, texts in uses.items()}
        found.append((group[0].dataset, group[0].data | joined))
    return found


def is_results_folder(folder: Path) -> bool:
    """Whether it has a manifest that we wrote, be it whole or cut. Other programs use the name."""
    path = folder / "manifest.json"
    if not path.is_file():
        return False
    try:
        stored = read_json(path)
    except Damaged:
        return path.read_bytes().startswith(OPENING) or (folder / "records.json").exists()
    return isinstance(stored, dict) and {"format", "studies"} <= stored.keys()
