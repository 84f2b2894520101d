"""Writes docs/settings.md from the settings classes. `tools/generate` runs this."""

import inspect
import json
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from fedrepro.config.entries import MAX_RUNS
from fedrepro.config.metric import ColumnMetric
from fedrepro.config.presets import preset, presets
from fedrepro.config.registry import METHODS, OPTIMISERS
from fedrepro.config.sections import FileSettings, MethodEntry, StudySettings
from fedrepro.config.yaml_file import MAX_FILE_BYTES, MAX_VALUES
from fedrepro.data.labels import LabelSettings
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.spec import Columns, DataSpec
from fedrepro.engine.training import Training
from fedrepro.files import update_text
from fedrepro.paths import ROOT
from fedrepro.plugins.loading import Reference
from fedrepro.runner.resources import Cluster

BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
INTRODUCTION = f"""# Settings

This page lists all that a configuration can say. [Install and run](running.md#your-own-file) shows
a whole file, and the [glossary](glossary.md) explains the terms. The page is generated from the
code by `tools/generate`, and `fedrepro init` writes it as a JSON schema, for editors.

A study takes each setting from its own entry, else from its preset, else from the defaults here.
An entry of `methods` may override the study's data, partition, training settings and `device`.
A value outside its limits is refused before any job starts, as is a file of over
{MAX_FILE_BYTES:,} bytes, {MAX_VALUES:,} values or {MAX_RUNS:,} runs.
"""
GROUPS: dict[str, type[BaseModel]] = {
    "The file": FileSettings,
    "A study": StudySettings,
    "A column as the metric": ColumnMetric,
    "A study's partition": PartitionSettings,
    "Labels": LabelSettings,
    "A study's training": Training,
    "Data": DataSpec,
    "Data: `columns`": Columns,
    "An entry of `methods`": MethodEntry,
}


def settings_page() -> str:
    blocks = [INTRODUCTION.strip()]
    for title, group in GROUPS.items():
        blocks += [f"## {title}", settings_table(group)]
    blocks += ["## Methods", *built_in_blocks(METHODS)]
    blocks += ["## Optimisers", *built_in_blocks(OPTIMISERS)]
    blocks += ["## Presets", presets_table()]
    blocks += ["## slurm.yaml", settings_table(Cluster)]
    return "\n\n".join(blocks) + "\n"


def built_in_blocks(targets: dict[str, str]) -> list[str]:
    """Return a heading and a description for each built-in, and a table if it has settings."""
    blocks = []
    for name, target in targets.items():
        kind = Reference(target).load()
        blocks += [f"### `{name}`: {kind.label}", str(inspect.getdoc(kind))]
        if type(kind.settings).model_fields:
            blocks.append(settings_table(type(kind.settings), kind.settings))
    return blocks


def presets_table() -> str:
    lines = ["| Preset | Experiment |", "|---|---|"]
    for name in presets():
        _, experiment = preset(name)
        lines.append(f"| `{name}` | `{experiment}` |")
    return "\n".join(lines)


def settings_table(group: type[BaseModel], defaults: BaseModel | None = None) -> str:
    """Return a group's table. `defaults` takes the place of the defaults that its class has."""
    lines = ["| Setting | Default | Allowed | Meaning |", "|---|---|---|---|"]
    schemas = group.model_json_schema()["properties"]
    for name, field in group.model_fields.items():
        if defaults:
            default = getattr(defaults, name)
        else:
            default = field.get_default(call_default_factory=True)
        allowed = ", ".join(limits_of(field) + choices_in(schemas[name]))
        meaning = " ".join(str(field.description).split())
        lines.append(f"| `{name}` | {default_cell(field, default)} | {allowed} | {meaning} |")
    return "\n".join(lines)


def default_cell(field: FieldInfo, default: object) -> str:
    """Return a default as it would be typed. A group of settings has a table of its own."""
    if field.is_required() or isinstance(default, BaseModel):
        return ""
    if default == "":
        return '`""`'
    typed = json.dumps(to_jsonable_python(default)).replace('"', "")
    return f"`{typed}`"


def limits_of(field: FieldInfo) -> list[str]:
    limits = []
    for constraint in field.metadata:
        for bound, sign in BOUNDS.items():
            if hasattr(constraint, bound):
                limits.append(f"{sign} {getattr(constraint, bound):,}")
    return limits


def choices_in(schema: dict[str, Any]) -> list[str]:
    choices = []
    for form in schema.get("anyOf", [schema]):
        choices += [f"`{choice}`" for choice in form.get("enum", [])]
    return choices


if __name__ == "__main__":
    update_text(ROOT / "docs/settings.md", settings_page())
