"""What stands for code in a key. Ours is named by fixed ids, so that an upgrade changes no key."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fedrepro.files import read_json
from fedrepro.plan.fingerprint import own_code
from fedrepro.plan.registry import Reference

if TYPE_CHECKING:
    from fedrepro.plan.job import Job

OWN = "own "
"""Marks the digest of a file that we did not ship."""
CORRECTIONS: dict[str, Callable[["Job"], bool]] = {}
"""Each change that a release made to results: what `plan` calls it, and which jobs it concerns.
A name is part of those jobs' keys, so it is never reworded or removed."""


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
