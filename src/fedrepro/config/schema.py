"""The settings classes as a JSON schema, for editors and for the workflow catalog."""

import json
from typing import Any

from fedrepro.config.presets import presets
from fedrepro.config.registry import METHODS
from fedrepro.config.studies import FileSettings, Study
from fedrepro.config.variants import OVERRIDABLE, MethodEntry
from fedrepro.plugins.loading import Reference

SCHEMA_FILE = "fedrepro.schema.json"


def schema() -> dict[str, Any]:
    """What users type, which is looser than what is validated: presets supply the rest."""
    study, file = Study.model_json_schema(), FileSettings.model_json_schema()
    name = {"anyOf": [{"enum": list(METHODS)}, {"type": "string", "pattern": r"\.py:"}]}
    settings: dict[str, Any] = {}
    for target in METHODS.values():
        settings |= Reference(target).load().settings.model_json_schema()["properties"]
    overridable = {key: value for key, value in study["properties"].items() if key in OVERRIDABLE}
    fields = overridable | settings | MethodEntry.model_json_schema()["properties"]
    entry = {"type": "object", "properties": fields | {"method": name}, "required": ["method"]}
    study["properties"]["methods"]["items"] = {"anyOf": [name, entry]}
    study["properties"]["extends"]["enum"] = list(presets())
    study["properties"]["dataset"] = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/DataSpec"}]}
    file["$defs"] = study.pop("$defs")
    file["properties"]["studies"]["items"] = study | {"required": ["extends"]}
    return file | {"required": ["studies"]}


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
