"""The settings classes as a JSON schema and as docs/settings.md.

Usage: python -m fedrepro.plan.reference > docs/settings.md
"""

import inspect
import json
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from fedrepro.data.partition import PartitionSettings
from fedrepro.data.spec import Columns, DataSpec
from fedrepro.engine.training import Training
from fedrepro.plan.arms import MAX_RUNS, OVERRIDABLE, Entry
from fedrepro.plan.config import FileSettings, Study, StudySettings
from fedrepro.plan.presets import preset, presets
from fedrepro.plan.reading import MAX_FILE_BYTES
from fedrepro.plan.registry import METHODS, Reference
from fedrepro.plan.site import Site

SCHEMA_FILE = "fedrepro.schema.json"
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
INTRODUCTION = f"""# Settings

This page is generated from the settings classes by `python -m fedrepro.plan.reference`.
`fedrepro init` writes the same as a JSON schema, for editors.

A study takes each setting from its own entry, else from its preset, else from the defaults here.
An entry of `methods` may also override the study's partition and training settings, and `device`.
A value outside its limits is refused before any job starts, as is a file of over
{MAX_FILE_BYTES:,} bytes or {MAX_RUNS:,} runs.
"""


def schema() -> dict[str, Any]:
    """What users type, which is looser than what is validated: presets supply the rest."""
    study, file = Study.model_json_schema(), FileSettings.model_json_schema()
    name = {"anyOf": [{"enum": list(METHODS)}, {"type": "string", "pattern": r"\.py:"}]}
    settings: dict[str, Any] = {}
    for target in METHODS.values():
        settings |= Reference(target).load().settings.model_json_schema()["properties"]
    overridable = {key: value for key, value in study["properties"].items() if key in OVERRIDABLE}
    fields = overridable | settings | Entry.model_json_schema()["properties"]
    entry = {"type": "object", "properties": fields | {"method": name}, "required": ["method"]}
    study["properties"]["methods"]["items"] = {"anyOf": [name, entry]}
    study["properties"]["extends"]["enum"] = list(presets())
    study["properties"]["dataset"] = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/DataSpec"}]}
    file["$defs"] = study.pop("$defs")
    file["properties"]["studies"]["items"] = study | {"required": ["extends"]}
    return file | {"required": ["studies"]}


def table(model: type[BaseModel], defaults: BaseModel | None = None) -> str:
    lines = ["| Setting | Default | Allowed | Meaning |", "|---|---|---|---|"]
    for name, field in model.model_fields.items():
        value = (
            getattr(defaults, name) if defaults else field.get_default(call_default_factory=True)
        )
        hidden = field.is_required() or isinstance(value, BaseModel)
        default = "" if hidden else f"`{json.dumps(to_jsonable_python(value))}`".replace('"', "")
        limits = [
            f"{sign} {getattr(bound, key):,}"
            for bound in field.metadata
            for key, sign in BOUNDS.items()
            if hasattr(bound, key)
        ]
        choices = model.model_json_schema()["properties"][name].get("enum", [])
        allowed = ", ".join([*limits, *(f"`{choice}`" for choice in choices)])
        lines.append(f"| `{name}` | {default} | {allowed} | {field.description} |")
    return "\n".join(lines)


def manual() -> str:
    groups: dict[str, type[BaseModel]] = {
        "The file": FileSettings,
        "A study": StudySettings,
        "A study's partition": PartitionSettings,
        "A study's training": Training,
        "Data": DataSpec,
        "Data: `columns`": Columns,
        "An entry of `methods`": Entry,
    }
    parts = [INTRODUCTION.strip()]
    parts += [f"## {title}\n\n{table(model)}" for title, model in groups.items()]
    parts.append("## Methods")
    for name, target in METHODS.items():
        kind = Reference(target).load()
        parts.append(f"### `{name}`: {kind.label}\n\n{inspect.getdoc(kind)}")
        if type(kind.settings).model_fields:
            parts.append(table(type(kind.settings), kind.settings))
    rows = [f"| `{name}` | `{preset(name)[1]}` |" for name in presets()]
    parts.append("\n".join(["## Presets\n\n| Preset | Experiment |\n|---|---|", *rows]))
    parts.append(f"## slurm.yaml\n\n{table(Site)}")
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(manual())
