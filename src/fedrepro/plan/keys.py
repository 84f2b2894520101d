"""Says what stands for code in a key, and which settings a key leaves out.

Our code is named by fixed ids, so that an upgrade changes no key.
"""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from fedrepro.files import read_json
from fedrepro.plugins.fingerprint import OWN_PREFIX, own_code
from fedrepro.plugins.loading import Reference
from fedrepro.settings import Settings, as_before

Fingerprint = Callable[[tuple[str | Path, ...]], dict[str, str]]
"""A fingerprint gives a digest, by name, of each file that some modules and users' files run."""


@cache
def fixed_ids() -> dict[str, dict[str, Any]]:
    """Return, by a module's present name, the `name` and the `code` that keys have for it.

    Those are the first release's paths and digests. Many of its files have since moved, but the
    entries are in users' keys, and so are never brought up to date.
    """
    return dict(read_json(Path(__file__).with_name("ids.json")))


def class_id(reference: Reference) -> str:
    """Return the name that keys have for a class, which stays when its module moves."""
    module, _, name = reference.target.rpartition(":")
    module_id = fixed_ids().get(module, {}).get("name", module)
    return f"{module_id}:{name}"


def code_of(sources: Iterable[str | Path], files: dict[str, str]) -> dict[str, str]:
    """Return the fixed ids of the sources, and the digests of the files that we did not ship."""
    code: dict[str, str] = {}
    for source in sources:
        code |= fixed_ids().get(str(source), {}).get("code", {})
    for name, digest in own_code(files).items():
        code[name] = OWN_PREFIX + digest
    return code


@cache
def earlier_values(group: type[Settings]) -> dict[str, Any]:
    """Return, as JSON, the value at which each added setting of a group changes nothing."""
    return dict(to_jsonable_python(as_before(group)))


def left_out_of_key(name: str, group: type[Settings], values: dict[str, Any]) -> list[str]:
    """Return the dotted names of a group's added settings whose values change nothing."""
    earlier = earlier_values(group)
    return [f"{name}.{setting}" for setting in earlier if values[setting] == earlier[setting]]
