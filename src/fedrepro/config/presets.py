"""The settings that studies extend: each paper's, and plain ones that are no paper's."""

from functools import cache
from typing import Any

from fedrepro.config.yaml_file import read_yaml
from fedrepro.errors import InputError, suggestion
from fedrepro.paths import CONFIG

PLAIN = "fedavg"
FILES = (PLAIN, "fedcor", "cbafed", "hics", "niid-bench", "sage", "few-labels")
Values = dict[str, Any]


@cache
def presets() -> dict[str, Values]:
    found: dict[str, Values] = {}
    for paper in FILES:
        entries = read_yaml(CONFIG / "presets" / f"{paper}.yaml")
        public = [name for name in entries if not name.startswith("_")]
        found |= {f"{paper}/{name}": flattened(name, entries) for name in public}
    return found


def flattened(name: str, entries: dict[str, Values]) -> Values:
    own = dict(entries[name])
    parents = own.pop("extends", [])
    values: Values = {}
    for parent in [parents] if isinstance(parents, str) else parents:
        values |= flattened(parent, entries)
    return values | own


def is_plain(name: str) -> bool:
    """Whether the preset stands for no paper's experiment."""
    return name.startswith(f"{PLAIN}/")


def preset(name: str) -> tuple[Values, str]:
    """A preset's settings, and the experiment that it stands for."""
    if name not in presets():
        problem = f"there is no preset '{name}'" if name else "name the preset to start from"
        raise InputError(f"extends: {problem}. {suggestion(name, presets())}")
    values = dict(presets()[name])
    return values, f"{name.partition('/')[0]}/{values.pop('experiment')}"
