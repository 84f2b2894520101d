import json
import runpy

import jsonschema
import pytest
import yaml
from project import ROOT, STALE

from fedrepro.config.schema import schema


def test_the_settings_page_is_what_the_classes_generate():
    page = runpy.run_path(f"{ROOT}/tools/settings_page.py")["settings_page"]()
    assert (ROOT / "docs" / "settings.md").read_text() == page, STALE
    assert "| None |" not in page


def test_the_schema_accepts_the_shipped_files_and_catches_a_typo():
    made = schema()
    assert json.loads((ROOT / "workflow/schemas/config.schema.json").read_text()) == made, STALE
    for name in ("config/config.yaml", "config/paper.yaml", "examples/examples.yaml"):
        jsonschema.validate(yaml.safe_load((ROOT / name).read_text()), made)
    with pytest.raises(jsonschema.ValidationError, match="'round' was unexpected"):
        jsonschema.validate({"studies": [{"extends": "cbafed/svhn", "round": 1}]}, made)
