"""Applies the settings of a study that an entry of `methods` may override."""

from pathlib import Path

from fedrepro.config.presets import Values
from fedrepro.config.sections import Study
from fedrepro.config.studies import extend_preset
from fedrepro.data.labels import LabelSettings
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.spec import DataSpec
from fedrepro.engine.training import Training
from fedrepro.errors import InputError

OVERRIDABLE = {"dataset", *Training.model_fields, *PartitionSettings.model_fields, "device"}
LABEL_SETTINGS = {f"labels.{name}": name for name in LabelSettings.model_fields}
"""An entry can override one setting under `labels` by a name with a dot, such as `labels.share`."""
PROBLEM_SETTINGS = {"dataset", *PartitionSettings.model_fields, *LABEL_SETTINGS}
"""These settings pose a problem. All others are a method's choices."""


class DataNames:
    """This gives each data set of a study a name of its own, though two may have the same title."""

    def __init__(self) -> None:
        self.names: dict[DataSpec, str] = {}

    def name_of(self, spec: DataSpec) -> str:
        """Return a data set's title, with a number if an earlier data set has that title."""
        if spec not in self.names:
            title = spec.in_brief()
            namesakes = [other for other in self.names if other.in_brief() == title]
            self.names[spec] = f"{title} ({len(namesakes) + 1})" if namesakes else title
        return self.names[spec]


def overridden(study: Study, overrides: Values, base: Path) -> Study:
    """Return the study as it would be if the user had stated these settings in it too."""
    if not overrides:
        return study
    return extend_preset(study.stated | {"pretrained": study.pretrained} | overrides, base)


def with_labels_nested(values: Values, study: Study) -> Values:
    """Gather settings such as `labels.share` under `labels`, with the study's for the rest."""
    labels = {name: values[dotted] for dotted, name in LABEL_SETTINGS.items() if dotted in values}
    if not labels:
        return values
    if "labels" in values:
        raise InputError(f"labels.{min(labels)}: `labels` is given too. Put a dot in each of them.")
    if study.labels:
        # An amount replaces the study's, which may be in another unit.
        has_amount = labels.keys() != {"at"}
        inherited = {"at": study.labels.at} if has_amount else study.labels.model_dump()
        labels = inherited | labels
    others = {name: value for name, value in values.items() if name not in LABEL_SETTINGS}
    return others | {"labels": labels}


def overridable_values(study: Study, data_names: DataNames) -> Values:
    """Return a study's value of each overridable setting, in the form that labels show."""
    values = study.model_dump(mode="json", include=OVERRIDABLE)
    values["dataset"] = data_names.name_of(study.dataset)
    labels = values["labels"] or {}
    for dotted, name in LABEL_SETTINGS.items():
        values[dotted] = labels.get(name)
    return values


def problem_values(study: Study, data_names: DataNames) -> Values:
    """Return the settings that pose a study's problem, with `labels` as its dotted settings."""
    values = overridable_values(study, data_names)
    return {name: values[name] for name in sorted(PROBLEM_SETTINGS - {"labels"})}
