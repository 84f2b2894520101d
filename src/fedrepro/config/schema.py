"""The settings classes as a JSON schema, for editors and for the workflow catalog."""

from typing import Any

from fedrepro.config.presets import presets
from fedrepro.config.registry import BY_ROLE
from fedrepro.config.studies import FileSettings, Study
from fedrepro.config.variants import OVERRIDABLE, MethodEntry
from fedrepro.plugins.loading import Reference

SCHEMA_FILE = "fedrepro.schema.json"


def name_of(role: str) -> dict[str, Any]:
    return {"anyOf": [{"enum": list(BY_ROLE[role])}, {"type": "string", "pattern": r"\.py:"}]}


def settings_of(role: str) -> dict[str, Any]:
    groups = (Reference(target).load().settings for target in BY_ROLE[role].values())
    return {k: v for each in groups for k, v in each.model_json_schema()["properties"].items()}


def partner(role: str) -> dict[str, Any]:
    fields = settings_of(role) | {"name": name_of(role)}
    whole = {"type": "object", "properties": fields, "required": ["name"]}
    return {"anyOf": [name_of(role), whole, {"type": "null"}]}


def schema() -> dict[str, Any]:
    """What users type, which is looser than what is validated: presets supply the rest."""
    study, file = Study.model_json_schema(), FileSettings.model_json_schema()
    name, settings = name_of("method"), settings_of("method")
    partners = {role: partner(role) for role in ("selector", "optimiser")}
    study["properties"]["optimiser"] |= partners["optimiser"]
    study["properties"]["dataset"] = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/DataSpec"}]}
    overridable = {key: value for key, value in study["properties"].items() if key in OVERRIDABLE}
    fields = overridable | settings | MethodEntry.model_json_schema()["properties"]
    fields |= {role: fields[role] | each for role, each in partners.items()}
    entry = {"type": "object", "properties": fields | {"method": name}, "required": ["method"]}
    study["properties"]["methods"]["items"] = {"anyOf": [name, entry]}
    study["properties"]["extends"]["enum"] = list(presets())
    file["$defs"] = study.pop("$defs")
    file["properties"]["studies"]["items"] = study | {"required": ["extends"]}
    return file | {"required": ["studies"]}
