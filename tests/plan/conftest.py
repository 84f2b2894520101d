import pytest
import yaml

from fedrepro.plan.config import load_config
from fedrepro.plan.planner import make_plan


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Plans a file's text, or some studies, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def planned(*studies, **settings):
        text = studies[0] if isinstance(studies[0], str | bytes) else None
        text = text or yaml.safe_dump({"studies": list(studies), **settings})
        path = tmp_path / "study.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return make_plan(load_config(path))

    return planned
