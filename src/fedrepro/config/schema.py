"""Describes the settings as a JSON schema, for editors and for the workflow catalog."""

from typing import Any

from fedrepro.config.overrides import OVERRIDABLE
from fedrepro.config.parts import DEFAULT_PARTNERS
from fedrepro.config.presets import presets
from fedrepro.config.registry import BY_ROLE
from fedrepro.config.sections import FileSettings, MethodEntry, Study
from fedrepro.plugins.loading import Reference

SCHEMA_FILE = "fedrepro.schema.json"
Schema = dict[str, Any]


def schema() -> Schema:
    """Return the schema of what users type. It requires little, as presets supply the rest."""
    file = FileSettings.model_json_schema()
    study = study_schema()
    file["$defs"] = study.pop("$defs")
    file["properties"]["studies"]["items"] = study
    file["required"] = ["studies"]
    return file


def study_schema() -> Schema:
    study = Study.model_json_schema()
    settings = study["properties"]
    settings["extends"]["enum"] = list(presets())
    settings["dataset"] = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/DataSpec"}]}
    settings["optimiser"] |= partner_schema("optimiser")
    settings["methods"]["items"] = {"anyOf": [name_schema("method"), entry_schema(settings)]}
    study["required"] = ["extends"]
    return study


def entry_schema(study_settings: dict[str, Schema]) -> Schema:
    """Return the schema of an entry of `methods` that is written as a mapping."""
    settings = {name: form for name, form in study_settings.items() if name in OVERRIDABLE}
    settings |= built_in_settings("method")
    settings |= MethodEntry.model_json_schema()["properties"]
    settings["method"] = name_schema("method")
    for role in DEFAULT_PARTNERS:
        settings[role] |= partner_schema(role)
    return {"type": "object", "properties": settings, "required": ["method"]}


def partner_schema(role: str) -> Schema:
    """Return the schema of a selector or an optimiser: a name, a mapping with one, or null."""
    settings = built_in_settings(role) | {"name": name_schema(role)}
    mapping = {"type": "object", "properties": settings, "required": ["name"]}
    return {"anyOf": [name_schema(role), mapping, {"type": "null"}]}


def name_schema(role: str) -> Schema:
    """Return the schema of a built-in's name, or `file.py:Class`."""
    return {"anyOf": [{"enum": list(BY_ROLE[role])}, {"type": "string", "pattern": r"\.py:"}]}


def built_in_settings(role: str) -> dict[str, Schema]:
    """Return the schema of each setting that some built-in of this role has."""
    settings: dict[str, Schema] = {}
    for target in BY_ROLE[role].values():
        settings |= Reference(target).load().settings.model_json_schema()["properties"]
    return settings
