"""Declares the settings at each level: the file, a study, and an entry of `methods`."""

import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PrivateAttr,
    StringConstraints,
    field_validator,
    model_validator,
)

from fedrepro.config.metric import ColumnMetric, MetricName, read_metric
from fedrepro.config.presets import Values
from fedrepro.config.reading import as_list, duplicates
from fedrepro.config.registry import METHODS, OPTIMISERS
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.spec import DataSpec
from fedrepro.engine.training import Training
from fedrepro.plugins.loading import Reference
from fedrepro.settings import Settings

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class FileSettings(Settings):
    """These settings stand at the top of a configuration file."""

    name: Text
    """Results go to `results/NAME/`. Defaults to the file's stem."""
    title: str = Field("", max_length=200)
    """The report's heading. Defaults to `name`."""
    note: str = ""
    """A caveat for every table, caption and page to repeat."""
    data_dir: Path | None = None
    """A folder that is searched before anything is downloaded."""
    only: str | list[str] = Field(default_factory=list)
    """Train only these papers, experiments, studies, methods or seeds, such as `table-4`."""
    checkpoint_seconds: NonNegativeFloat | None = None
    """The time between checkpoints. Null: a minute, or more if saving would take over a
    twentieth of the time."""
    last_state_mb: NonNegativeFloat | None = None
    """A run keeps its last state if that is no larger, so that more `rounds` go on from it. Null:
    50, or any size for a run that took over an hour and has fewer rounds than its preset."""
    runs_per_gpu: int = Field(1, ge=1, le=32)
    """How many runs may share a GPU, as far as their estimated memory allows."""
    tensorboard: bool = False
    """Also write each run's columns to `results/NAME/tensorboard/`, as it trains."""
    reuse: list[Path] = Field(default_factory=list)
    """Results folders, caches, or folders of either, whose runs are taken and not trained."""
    overview_of: list[Path] = Field(default_factory=list)
    """Configuration files. The report then opens with all verdicts, the leaderboards, and the
    cost of the runs that these files list and nobody has made."""
    studies_of: list[Path] = Field(default_factory=list)
    """Configuration files whose studies come before this one's. Each study takes its file's
    `note` along, and no other setting of that file."""
    studies: list[dict[str, Any]] = Field(default_factory=list)
    """The studies to run."""

    @model_validator(mode="after")
    def _has_a_study(self) -> Self:
        if not (self.studies or self.studies_of):
            raise ValueError("studies: this setting is required, with at least one study.")
        return self

    @field_validator("reuse", "overview_of", "studies_of", mode="before")
    @classmethod
    def _one_or_more(cls, typed: object) -> object:
        paths = as_list(typed)
        if "" in paths:
            raise ValueError("this path is empty.")
        return paths

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        name = unicodedata.normalize("NFC", name)  # macOS splits the accents off file names
        if name.lower() in ("cache", "published") or not re.fullmatch(r"\w[\w .()+-]*", name):
            raise ValueError(
                f"'{name}' cannot name a results folder. Set a `name` of letters, digits, spaces "
                "and . ( ) + -, other than cache and published."
            )
        return name


class StudySettings(Settings):
    """These are a study's settings, but for those of its partition and its training."""

    name: Text
    """Names the study in tables, figures and `--only`. Defaults to the preset's name."""
    extends: str
    """The preset that supplies every setting that the study leaves out."""
    note: str = ""
    """A caveat to stand by this study's results, and by no others."""
    dataset: DataSpec
    """A built-in data set's name, or the settings under *Data*."""
    seeds: list[Seed] = Field(min_length=1)
    """Each method runs once with each seed."""
    partition_seed: Seed | None = None
    """Fixes the partition and the validation split across seeds. Null: the run's seed."""
    methods: list[str | dict[str, Any]] = Field(min_length=1)
    """Names, or mappings of `method` with any of `selector`, `optimiser`, `label`, `sweep` and
    settings."""
    optimiser: str | dict[str, Any] | None = None
    """For every entry of `methods` that names none. Null: `fedavg`."""
    method_settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """For a method's name, settings that hold wherever this study lists it."""
    target: float | None = Field(None, gt=0, le=1)
    """The accuracy, as a fraction, that rounds to target are counted to."""
    baseline: Text | None = None
    """The label, or the method if it is listed once, that all others are compared with."""
    metric: MetricName | ColumnMetric = "accuracy"
    """What methods are compared, ranked and tuned by: a name, or the settings under *A column as
    the metric*. If a method has personal models, the default is `client_accuracy`."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` uses a GPU if there is one, but not for `mlp`."""

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        repeated = duplicates(seeds)
        if repeated:
            raise ValueError(f"{repeated[0]} is listed twice.")
        return seeds

    @field_validator("metric", mode="before")
    @classmethod
    def _name_or_column(cls, typed: object) -> object:
        return read_metric(typed)


class Study(StudySettings, PartitionSettings, Training):
    """One data set, partition, model and schedule, with some methods and seeds."""

    _stated: Values = PrivateAttr(default_factory=dict)
    _base: Path = PrivateAttr(default_factory=Path)

    @property
    def stated(self) -> Values:
        """The stated settings are those that the user wrote, and not those of the preset."""
        return self._stated

    @property
    def base(self) -> Path:
        """The study's relative paths start from this folder."""
        return self._base

    def with_origin(self, stated: Values, base: Path) -> Self:
        """Return a copy that knows what the user wrote, and in which folder."""
        study = self.model_copy()
        study._stated = stated  # noqa: SLF001
        study._base = base  # noqa: SLF001
        return study

    @property
    def partition_file(self) -> Path:
        return self.base / Path(self.partition).expanduser()

    @field_validator(
        "model",
        "partition",
        "precision",
        "device",
        "averaging",
        "client_optimiser",
        "margin_by",
        mode="before",
    )
    @classmethod
    def _any_case(cls, typed: object) -> object:
        """Take one of our own names in any case, but leave the name of a file as it is."""
        if not isinstance(typed, str) or ".py" in typed or typed.lower().endswith(".json"):
            return typed
        return typed.strip().lower()


class MethodEntry(Settings):
    """An entry of `methods` has these, beside any settings of its method or its study."""

    method: str
    """A built-in method's name, or `file.py:Class`."""
    selector: str | dict[str, Any] = "random"
    """Who trains: a name, `file.py:Class`, or a mapping of `name` and settings."""
    optimiser: str | dict[str, Any] | None = None
    """How updates are corrected and applied, named in the same way. Null: the study's."""
    label: Text | None = None
    """Its name in tables and figures, unique in the study."""
    sweep: dict[str, list[Any]] = Field(default_factory=dict)
    """Lists of values for settings such as `lr` or `optimiser.mu`. Each combination is run."""


def where_it_belongs(name: str) -> str:
    """Return a sentence on where a misplaced setting belongs, or "" if it belongs nowhere."""
    if name in Study.model_fields:
        return "Set it in a study, beside `extends`."
    if name in FileSettings.model_fields:
        return "Set it at the top of the file."
    if name in DataSpec.model_fields:
        return "Set it under `dataset`."
    if name == "selector":
        return "Set it in an entry of `methods`, as in {method: cbafed, selector: fedcor}."
    if name == "sweep":
        return "Set it in an entry of `methods`, as in {method: fedavg, sweep: {lr: [0.01, 0.1]}}."
    if name == "optimizer":
        return "Did you mean 'optimiser'?"
    for owner, target in (METHODS | OPTIMISERS).items():
        defaults = Reference(target).load().settings
        if name in type(defaults).model_fields:
            if owner in OPTIMISERS:
                return f"It belongs to an optimiser, as in optimiser: {{name: {owner}, {name}: …}}."
            return f"It belongs to a method, as in {{method: {owner}, {name}: …}}."
    return ""
