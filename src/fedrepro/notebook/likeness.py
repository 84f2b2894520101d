"""Tells whether running some text again has given what the notebook holds."""

import inspect
import re
from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import Any

Identify = Callable[[FunctionType], object]
ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def as_written(value: Any) -> Any:
    """Return a function without its decorators, and anything else as it is."""
    if isinstance(value, property):
        return value.fget
    return inspect.unwrap(value) if inspect.isroutine(value) else value


def by_line(function: FunctionType) -> object:
    """Each version of a cell has a file name of its own, so this tells versions apart."""
    return function.__code__.co_filename, function.__code__.co_firstlineno


def by_name(function: FunctionType) -> object:
    """This holds for a module's function even after `%autoreload` has compiled it again."""
    return function.__globals__.get("__name__"), function.__name__


def is_alike(one: object, other: object, identify: Identify = by_line) -> bool:
    waiting = [(one, other)]
    compared = {}  # which keeps each pair alive, so that no other gets its ids
    while waiting:
        pair = waiting.pop()
        ids = tuple(map(id, pair))
        if pair[0] is pair[1] or ids in compared:
            continue
        compared[ids] = pair
        summary, parts = taken_apart(pair[0], identify)
        other_summary, other_parts = taken_apart(pair[1], identify)
        if summary != other_summary or parts.keys() != other_parts.keys():
            return False
        waiting += [(parts[name], other_parts[name]) for name in parts]
    return True


def taken_apart(value: Any, identify: Identify) -> tuple[object, dict[Any, Any]]:
    """Return what can be compared at once, and the parts that are to be compared in turn."""
    value = as_written(value)
    kind = type(value).__name__
    if isinstance(value, FunctionType):
        defaults = value.__defaults__, value.__kwdefaults__
        return identify(value), {"__defaults__": defaults, **vars(value)}
    if isinstance(value, type):
        return value.__name__, members_of(value)
    if isinstance(value, Mapping):
        return (kind, list(map(shown, value))), dict(enumerate(value.values()))
    if isinstance(value, list | tuple):
        return kind, dict(enumerate(value))
    if isinstance(value, set | frozenset):
        return sorted(map(shown, value)), {}
    if hasattr(value, "shape") and hasattr(value, "tolist"):  # whose own text leaves out the middle
        return (str(value.dtype), shown(value.tolist())), {}
    if isinstance(value, ModuleType):
        return value.__name__, {}
    return shown(value), dict(getattr(value, "__dict__", {}))


def shown(value: object) -> str:
    return ADDRESS.sub("", repr(value))


def members_of(kind: type) -> dict[str, object]:
    members: dict[str, object] = {"__bases__": kind.__bases__}
    for name, member in vars(kind).items():
        if inspect.isfunction(member) or not name.startswith("__"):
            members[name] = member
    for name, field in vars(kind).get("__pydantic_fields__", {}).items():
        members[name] = field.annotation, field.default, field.default_factory, field.metadata
    return members
