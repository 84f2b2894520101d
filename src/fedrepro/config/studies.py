"""A configuration file. Both entry points load it with `load_config`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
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
from fedrepro.config.presets import Values, preset
from fedrepro.config.reading import validated
from fedrepro.config.registry import METHODS, OPTIMISERS, component_name, model_name
from fedrepro.config.yaml_file import read_yaml
from fedrepro.data.own_partition import read_clients
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.spec import DataSpec
from fedrepro.engine.training import Training
from fedrepro.errors import InputError, within
from fedrepro.plugins.loading import Reference
from fedrepro.settings import Settings
from fedrepro.store.cache import NOTEBOOKS, RESULTS

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


def repeated(values: Iterable[Hashable]) -> list[Hashable]:
    return [value for value, times in Counter(values).items() if times > 1]


def listed(typed: object) -> list[object]:
    return typed if isinstance(typed, list) else [] if typed is None else [typed]


class StudySettings(Settings):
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
        if twice := repeated(seeds):
            raise ValueError(f"{twice[0]} is listed twice.")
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
        """What the user wrote, as against what the preset supplied."""
        return self._stated

    @property
    def base(self) -> Path:
        """Where its paths start from."""
        return self._base

    @property
    def partition_file(self) -> Path:
        return self.base / Path(self.partition).expanduser()

    @field_validator(
        *("model", "partition", "precision", "device", "averaging", "client_optimiser"),
        "margin_by",
        mode="before",
    )
    @classmethod
    def _any_case(cls, typed: object) -> object:
        if not isinstance(typed, str) or ".py" in typed or typed.lower().endswith(".json"):
            return typed
        return typed.strip().lower()


class FileSettings(Settings):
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
        if "" in listed(typed):
            raise ValueError("this path is empty.")
        return listed(typed)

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


@dataclass(frozen=True)
class Config:
    path: Path
    settings: FileSettings
    studies: list[Study]
    is_inline: bool = False
    """Whether `path` is the Snakefile of another workflow, which gave the settings itself."""

    @property
    def folder(self) -> Path:
        return RESULTS / self.settings.name


def elsewhere(name: str) -> str:
    """Where a misplaced setting belongs, if anywhere."""
    if name in Study.model_fields:
        return "Set it in a study, beside `extends`."
    if name in FileSettings.model_fields:
        return "Set it at the top of the file."
    if name in DataSpec.model_fields:
        return "Set it under `dataset`."
    if name == "selector":
        return "Set it in an entry of `methods`, as in {method: cbafed, selector: fedcor}."
    if name == "optimizer":
        return "Did you mean 'optimiser'?"
    for owner, target in (METHODS | OPTIMISERS).items():
        if name in type(Reference(target).load().settings).model_fields:
            if owner in OPTIMISERS:
                return f"It belongs to an optimiser, as in optimiser: {{name: {owner}, {name}: …}}."
            return f"It belongs to a method, as in {{method: {owner}, {name}: …}}."
    return ""


def base_of(path: Path) -> Path:
    """Return the folder that a file's paths start from. A dict's start from the current one."""
    is_from_a_dict = path.parent.resolve() == NOTEBOOKS.resolve()
    return Path.cwd() if is_from_a_dict else path.parent


def load_config(
    path: Path, overrides: Mapping[str, Any] | None = None, *, is_inline: bool = False
) -> Config:
    """Paths in the file are relative to it, and those in `overrides` to the current folder."""
    typed = {"name": "fedrepro"} if is_inline else {"name": path.stem, **read_yaml(path)}
    overrides = dict(overrides or {})
    base = Path.cwd() if is_inline else base_of(path)
    given = [Path(str(each)).expanduser().absolute() for each in listed(overrides.pop("reuse", []))]
    with within(path.name):
        settings = validated(FileSettings, typed | overrides, elsewhere)
        reuse = [*given, *(base / each.expanduser() for each in settings.reuse)]
        others = [base / each.expanduser() for each in settings.overview_of]
        settings = settings.model_copy(update={"reuse": reuse, "overview_of": others})
        if settings.data_dir:
            start = Path.cwd() if "data_dir" in overrides else base
            data_dir = (start / settings.data_dir.expanduser()).resolve()
            settings = settings.model_copy(update={"data_dir": data_dir})
        with within("studies_of"):
            files = [base / each.expanduser() for each in settings.studies_of]
            studies = [study for file in files for study in studies_in(file)]
        studies += [load_study(values, base) for values in settings.studies]
        if twice := repeated(study.name for study in studies):
            raise InputError(f"two studies are named '{twice[0]}'. Give each its own `name`.")
    return Config(path, settings, studies, is_inline)


def studies_in(path: Path) -> list[Study]:
    """Return the studies of a file that another one lists."""
    if "studies_of" in read_yaml(path):
        raise InputError(f"{path.name} has a `studies_of` of its own. List its files here instead.")
    config = load_config(path)
    studies = []
    for study in config.studies:
        note = f"{config.settings.note} {study.note}".strip()
        studies.append(study.model_copy(update={"note": note}))
    return studies


def load_study(stated: Values, base: Path) -> Study:
    extends = str(stated.get("extends") or "").strip().lower()
    named = {"name": extends.replace("/", "-")} | stated | {"extends": extends}
    with within(f"study '{named['name']}'"):
        return study_of(named, base)


def study_of(stated: Values, base: Path) -> Study:
    """A preset's settings hold only for the data and the model that they were chosen for."""
    inherited, _ = preset(stated["extends"])
    halvings_follow_rounds = inherited.pop("halvings_follow_rounds", False)
    study = validated(Study, inherited | stated, elsewhere)
    unsuited: Values = {}
    if halvings_follow_rounds:
        stretch = study.rounds / inherited["rounds"]
        halvings = (max(round(stretch * after), 1) for after in inherited["lr_halved_after"])
        unsuited["lr_halved_after"] = tuple(halvings)
    if model_name(study.model) != model_name(inherited["model"]):
        unsuited["pretrained"] = False
    pretrained = study.pretrained and ("pretrained" in stated or not unsuited)
    if pretrained or study.dataset.official_name != inherited["dataset"]:
        unsuited |= {"mean": None, "std": None}
    if study.dataset.is_own:
        unsuited["flip"] = False
    if stated.get("labels"):
        unsuited["labelled_clients"] = None
    elif stated.get("labelled_clients") is not None:
        unsuited["labels"] = None
    merged = dict(inherited.get("method_settings", {}))
    for typed, values in study.method_settings.items():
        merged[component_name(typed)] = merged.get(component_name(typed), {}) | values
    study = study.model_copy(
        update={name: value for name, value in unsuited.items() if name not in stated}
        | {"dataset": study.dataset.resolved(base), "method_settings": merged}
    )
    study._stated, study._base = stated, base  # noqa: SLF001
    return with_partition_file(study) if study.partition.lower().endswith(".json") else study


def with_partition_file(study: Study) -> Study:
    """A file says how many clients there are, and needs every image to stay where it is listed."""
    with within(f"partition: {study.partition}"):
        clients = len(read_clients(study.partition_file))
        if "clients" in study.stated and study.clients != clients:
            raise InputError(f"it has {clients:,} clients, but `clients` is {study.clients:,}.")
        if "as_listed" in study.dataset.model_fields_set and not study.dataset.as_listed:
            raise InputError("its positions need every image, so leave out `as_listed: false`.")
    dataset = study.dataset
    if dataset.images:
        dataset = dataset.model_copy(update={"as_listed": True})
    return study.model_copy(update={"clients": clients, "dataset": dataset})
