"""Prints docs/settings.md, from the settings classes."""

import inspect
import json

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from fedrepro.config.metric import ColumnMetric
from fedrepro.config.presets import preset, presets
from fedrepro.config.registry import METHODS, OPTIMISERS
from fedrepro.config.studies import FileSettings, StudySettings
from fedrepro.config.variants import MAX_RUNS, MethodEntry
from fedrepro.config.yaml_file import MAX_FILE_BYTES, MAX_VALUES
from fedrepro.data.labels import LabelSettings
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.spec import Columns, DataSpec
from fedrepro.engine.training import Training
from fedrepro.plugins.loading import Reference
from fedrepro.runner.resources import Cluster

BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
INTRODUCTION = f"""# Settings

This page lists all that a configuration can say. [Install and run](running.md#your-own-file) shows
a whole file, and the [glossary](glossary.md) explains the terms. The page is generated from the
code by `tools/settings_page.py`, and `fedrepro init` writes it as a JSON schema, for editors.

A study takes each setting from its own entry, else from its preset, else from the defaults here.
An entry of `methods` may override the study's data, partition, training settings and `device`.
A value outside its limits is refused before any job starts, as is a file of over
{MAX_FILE_BYTES:,} bytes, {MAX_VALUES:,} values or {MAX_RUNS:,} runs.
"""


def table(model: type[BaseModel], defaults: BaseModel | None = None) -> str:
    lines = ["| Setting | Default | Allowed | Meaning |", "|---|---|---|---|"]
    for name, field in model.model_fields.items():
        value = (
            getattr(defaults, name) if defaults else field.get_default(call_default_factory=True)
        )
        hidden = field.is_required() or isinstance(value, BaseModel)
        default = "" if hidden else f"`{json.dumps(to_jsonable_python(value))}`".replace('"', "")
        default = default.replace("``", '`""`')
        limits = [
            f"{sign} {getattr(bound, key):,}"
            for bound in field.metadata
            for key, sign in BOUNDS.items()
            if hasattr(bound, key)
        ]
        schema = model.model_json_schema()["properties"][name]
        forms = schema.get("anyOf", [schema])
        choices = [choice for form in forms for choice in form.get("enum", [])]
        allowed = ", ".join([*limits, *(f"`{choice}`" for choice in choices)])
        meaning = " ".join(str(field.description).split())
        lines.append(f"| `{name}` | {default} | {allowed} | {meaning} |")
    return "\n".join(lines)


def manual() -> str:
    groups: dict[str, type[BaseModel]] = {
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
    parts = [INTRODUCTION.strip()]
    parts += [f"## {title}\n\n{table(model)}" for title, model in groups.items()]
    for title, built_in in (("Methods", METHODS), ("Optimisers", OPTIMISERS)):
        parts.append(f"## {title}")
        for name, target in built_in.items():
            kind = Reference(target).load()
            parts.append(f"### `{name}`: {kind.label}\n\n{inspect.getdoc(kind)}")
            if type(kind.settings).model_fields:
                parts.append(table(type(kind.settings), kind.settings))
    rows = [f"| `{name}` | `{preset(name)[1]}` |" for name in presets()]
    parts.append("\n".join(["## Presets\n\n| Preset | Experiment |\n|---|---|", *rows]))
    parts.append(f"## slurm.yaml\n\n{table(Cluster)}")
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(manual())
