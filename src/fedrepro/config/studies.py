"""Loads a configuration file, and fills in each of its studies from a preset.

The command line and the Snakefile both start at `load_config`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedrepro.config.presets import Values, preset
from fedrepro.config.reading import as_list, duplicates, validated
from fedrepro.config.registry import component_name, model_name
from fedrepro.config.sections import FileSettings, Study, where_it_belongs
from fedrepro.config.yaml_file import read_yaml
from fedrepro.data.own_partition import read_clients
from fedrepro.errors import InputError, within
from fedrepro.store.cache import NOTEBOOKS, RESULTS


@dataclass(frozen=True)
class Config:
    """A configuration is a file's own settings, and its studies."""

    path: Path
    settings: FileSettings
    studies: list[Study]
    is_inline: bool = False
    """A configuration is inline if another workflow gave its settings. `path` is that Snakefile."""

    @property
    def folder(self) -> Path:
        """The configuration's results are written to this folder."""
        return RESULTS / self.settings.name


def load_config(
    path: Path, overrides: Mapping[str, Any] | None = None, *, is_inline: bool = False
) -> Config:
    """Read and validate a configuration. `overrides` has the command line's settings."""
    if is_inline:
        typed: Values = {"name": "fedrepro"}
        base = Path.cwd()
    else:
        typed = {"name": path.stem, **read_yaml(path)}
        base = base_of(path)

    with within(path.name):
        settings = file_settings(typed, dict(overrides or {}), base)
        studies = []
        with within("studies_of"):
            for file in settings.studies_of:
                studies += studies_in(base / file.expanduser())
        studies += [load_study(values, base) for values in settings.studies]
        repeated = duplicates(study.name for study in studies)
        if repeated:
            raise InputError(f"two studies are named '{repeated[0]}'. Give each its own `name`.")
    return Config(path, settings, studies, is_inline)


def base_of(path: Path) -> Path:
    """Return the folder that a file's paths start from. For a dict, that is the current one."""
    is_from_a_dict = path.parent.resolve() == NOTEBOOKS.resolve()
    return Path.cwd() if is_from_a_dict else path.parent


def file_settings(typed: Values, overrides: Values, base: Path) -> FileSettings:
    """Validate the settings at the top of a file, and complete their paths.

    The file's paths start from `base`, and those in `overrides` from the current folder.
    """
    more_reuse = as_list(overrides.pop("reuse", None))  # it adds to the file's `reuse`
    settings = validated(FileSettings, typed | overrides, where_it_belongs)

    reuse = [Path(str(folder)).expanduser().absolute() for folder in more_reuse]
    reuse += [base / folder.expanduser() for folder in settings.reuse]
    overview_of = [base / file.expanduser() for file in settings.overview_of]
    paths: Values = {"reuse": reuse, "overview_of": overview_of}
    if settings.data_dir:
        start = Path.cwd() if "data_dir" in overrides else base
        paths["data_dir"] = (start / settings.data_dir.expanduser()).resolve()
    return settings.model_copy(update=paths)


def studies_in(path: Path) -> list[Study]:
    """Return the studies of a file that another one lists. Each takes the file's note along."""
    if "studies_of" in read_yaml(path):
        raise InputError(f"{path.name} has a `studies_of` of its own. List its files here instead.")
    config = load_config(path)
    studies = []
    for study in config.studies:
        note = f"{config.settings.note} {study.note}".strip()
        studies.append(study.model_copy(update={"note": note}))
    return studies


def load_study(stated: Values, base: Path) -> Study:
    """Return the study that an entry of `studies` describes."""
    extends = str(stated.get("extends") or "").strip().lower()
    named = {"name": extends.replace("/", "-")} | stated | {"extends": extends}
    with within(f"study '{named['name']}'"):
        return extend_preset(named, base)


def extend_preset(stated: Values, base: Path) -> Study:
    """Return the study that has the stated settings, and its preset's for all the rest."""
    inherited, _ = preset(stated["extends"])
    halvings_follow_rounds = inherited.pop("halvings_follow_rounds", False)
    study = validated(Study, inherited | stated, where_it_belongs)

    adjusted = unsuited_preset_settings(study, inherited, stated)
    if halvings_follow_rounds:
        adjusted["lr_halved_after"] = stretched_halvings(inherited, study.rounds)
    changes = {name: value for name, value in adjusted.items() if name not in stated}
    changes["method_settings"] = merged_method_settings(study, inherited)
    changes["dataset"] = study.dataset.resolved(base)
    study = study.model_copy(update=changes).with_origin(stated, base)

    if study.partition.lower().endswith(".json"):
        return fit_to_partition_file(study)
    return study


def unsuited_preset_settings(study: Study, inherited: Values, stated: Values) -> Values:
    """Return neutral values for the preset's settings that were chosen for another problem.

    Those hold only for the preset's own model, data and scenario.
    """
    neutral: Values = {}
    has_other_model = model_name(study.model) != model_name(inherited["model"])
    if has_other_model:
        neutral["pretrained"] = False
    is_pretrained = study.pretrained and ("pretrained" in stated or not has_other_model)
    has_other_data = study.dataset.official_name != inherited["dataset"]
    if is_pretrained or has_other_data:
        neutral["mean"] = None
        neutral["std"] = None
    if study.dataset.is_own:
        neutral["flip"] = False
    if stated.get("labels"):
        neutral["labelled_clients"] = None
    elif stated.get("labelled_clients") is not None:
        neutral["labels"] = None
    return neutral


def stretched_halvings(inherited: Values, rounds: int) -> tuple[int, ...]:
    """Return the rounds that lie as far into a run of `rounds` as the preset's halvings do."""
    stretch = rounds / inherited["rounds"]
    return tuple(max(round(stretch * after), 1) for after in inherited["lr_halved_after"])


def merged_method_settings(study: Study, inherited: Values) -> dict[str, Values]:
    """Return the preset's `method_settings`, with the study's laid over them one by one."""
    merged = dict(inherited.get("method_settings", {}))
    for typed, values in study.method_settings.items():
        method = component_name(typed)
        merged[method] = merged.get(method, {}) | values
    return merged


def fit_to_partition_file(study: Study) -> Study:
    """Give a study the number of clients in its partition file, and keep every listed image."""
    dataset = study.dataset
    with within(f"partition: {study.partition}"):
        clients = len(read_clients(study.partition_file))
        if "clients" in study.stated and study.clients != clients:
            raise InputError(f"it has {clients:,} clients, but `clients` is {study.clients:,}.")
        if "as_listed" in dataset.model_fields_set and not dataset.as_listed:
            raise InputError("its positions need every image, so leave out `as_listed: false`.")
    if dataset.images:
        dataset = dataset.model_copy(update={"as_listed": True})
    return study.model_copy(update={"clients": clients, "dataset": dataset})
