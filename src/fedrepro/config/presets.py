"""A preset is a set of settings that a study extends. Most are a paper's, and some are plain."""

from functools import cache
from typing import Any

from fedrepro.config.yaml_file import read_yaml
from fedrepro.errors import InputError, suggestion
from fedrepro.paths import CONFIG

PLAIN = "fedavg"
FILES = (PLAIN, "fedcor", "cbafed", "hics", "niid-bench", "sage", "few-labels")
Values = dict[str, Any]
"""Values are settings by name, as YAML or JSON would hold them."""


def preset(name: str) -> tuple[Values, str]:
    """Return a preset's settings, and the experiment that it stands for."""
    if name not in presets():
        problem = f"there is no preset '{name}'" if name else "name the preset to start from"
        raise InputError(f"extends: {problem}. {suggestion(name, presets())}")
    values = dict(presets()[name])
    paper = name.partition("/")[0]
    experiment = values.pop("experiment")
    return values, f"{paper}/{experiment}"


def is_plain(name: str) -> bool:
    """Return whether a preset stands for no paper's experiment."""
    return name.startswith(f"{PLAIN}/")


@cache
def presets() -> dict[str, Values]:
    """Return every preset by its name. An entry whose name starts with _ is only for extending."""
    by_name = {}
    for paper in FILES:
        entries = read_yaml(CONFIG / "presets" / f"{paper}.yaml")
        for name in entries:
            if not name.startswith("_"):
                by_name[f"{paper}/{name}"] = flattened(name, entries)
    return by_name


def flattened(name: str, entries: dict[str, Values]) -> Values:
    """Return an entry's settings, with those of the entries that it extends."""
    own = dict(entries[name])
    parents = own.pop("extends", [])
    if isinstance(parents, str):
        parents = [parents]
    inherited: Values = {}
    for parent in parents:
        inherited |= flattened(parent, entries)
    return inherited | own
