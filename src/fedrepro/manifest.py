"""What a results folder is meant to hold: the planner writes it, the analysis reads it."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from fedrepro.errors import InputError
from fedrepro.files import read_json, write_text
from fedrepro.store import FORMAT


class RunEntry(BaseModel):
    """One method of a study at one seed. Studies may share a key."""

    key: str
    method: str
    label: str
    seed: int
    changes: dict[str, Any]
    """Settings in which this run differs from the study's plain form of the method."""
    sweep: dict[str, Any]
    """The swept settings with this run's values, changed or not."""


class StudyEntry(BaseModel):
    name: str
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
    runs: list[RunEntry]

    @property
    def paper(self) -> Literal["fedcor", "cbafed"]:
        return "fedcor" if self.preset.startswith("fedcor/") else "cbafed"


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    note: str
    """A caveat that every table, figure and page repeats."""
    command: str
    studies: list[StudyEntry]

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / "manifest.json"
        if not path.is_file():
            raise InputError(f"{folder} is not a results folder: it has no manifest.json.")
        stored = read_json(path)
        if stored["format"] > FORMAT:
            raise InputError(f"{folder} was written by a newer fedrepro. Upgrade to read it.")
        return cls.model_validate(stored)

    def write(self, folder: Path) -> None:
        write_text(folder / "manifest.json", self.model_dump_json() + "\n")
