"""What stands for code in a key. Ours is named by fixed ids, so that an upgrade changes no key."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from fedrepro.files import read_json
from fedrepro.plugins.fingerprint import OWN, own_code
from fedrepro.plugins.loading import Reference
from fedrepro.settings import Settings, as_before


@cache
def ids() -> dict[str, dict[str, Any]]:
    """For a module's present name: the `name` and the `code` that keys have for it, for good."""
    return dict(read_json(Path(__file__).with_name("ids.json")))


def class_id(reference: Reference) -> str:
    module, _, name = reference.target.rpartition(":")
    return f"{ids().get(module, {}).get('name', module)}:{name}"


def code_of(sources: Iterable[str | Path], files: dict[str, str]) -> dict[str, str]:
    code: dict[str, str] = {}
    for source in sources:
        code |= ids().get(str(source), {}).get("code", {})
    return code | {name: OWN + digest for name, digest in own_code(files).items()}


@cache
def stored_as_before(group: type[Settings]) -> dict[str, Any]:
    return dict(to_jsonable_python(as_before(group)))


def left_out_of_key(name: str, group: type[Settings], values: dict[str, Any]) -> list[str]:
    """The added settings of a group that are as before."""
    before = stored_as_before(group)
    return [f"{name}.{setting}" for setting, value in before.items() if values[setting] == value]
