"""Tells whether running some text again has given what the notebook holds."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any

Identify = Callable[[FunctionType], object]
"""Two functions count as the same if an `Identify` gives equal values for them."""
ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def undecorated(value: Any) -> Any:
    """Return a function without its decorators, and anything else as it is."""
    if isinstance(value, property):
        return value.fget
    return inspect.unwrap(value) if inspect.isroutine(value) else value


def by_line(function: FunctionType) -> object:
    """Identify a function by its file and line. Each version of a cell has its own file name."""
    return function.__code__.co_filename, function.__code__.co_firstlineno


def by_name(function: FunctionType) -> object:
    """Identify a function by its module and name, which stay when `%autoreload` recompiles it."""
    return function.__globals__.get("__name__"), function.__name__


@dataclass(frozen=True)
class Anatomy:
    """A value's anatomy has a summary to compare at once, and parts to compare in turn."""

    summary: object
    parts: dict[Any, Any] = field(default_factory=dict)


def is_alike(first: object, second: object, identify: Identify = by_line) -> bool:
    """Return whether two values are the same in all of their parts, wherever they lie in memory."""
    waiting = [(first, second)]
    compared = {}
    while waiting:
        left, right = waiting.pop()
        ids = (id(left), id(right))
        if left is right or ids in compared:
            continue
        compared[ids] = (left, right)  # this keeps them alive, so that no others get their ids
        left_anatomy = anatomy_of(left, identify)
        right_anatomy = anatomy_of(right, identify)
        if left_anatomy.summary != right_anatomy.summary:
            return False
        if left_anatomy.parts.keys() != right_anatomy.parts.keys():
            return False
        for name in left_anatomy.parts:
            waiting.append((left_anatomy.parts[name], right_anatomy.parts[name]))
    return True


def anatomy_of(value: Any, identify: Identify) -> Anatomy:
    value = undecorated(value)
    type_name = type(value).__name__
    if isinstance(value, FunctionType):
        defaults = (value.__defaults__, value.__kwdefaults__)
        return Anatomy(identify(value), {"__defaults__": defaults, **vars(value)})
    if isinstance(value, type):
        return Anatomy(value.__name__, members_of(value))
    if isinstance(value, Mapping):
        keys = [steady_repr(key) for key in value]
        return Anatomy((type_name, keys), dict(enumerate(value.values())))
    if isinstance(value, list | tuple):
        return Anatomy(type_name, dict(enumerate(value)))
    if isinstance(value, set | frozenset):
        return Anatomy(sorted(map(steady_repr, value)))
    if hasattr(value, "shape") and hasattr(value, "tolist"):
        # An array's own text leaves out its middle.
        return Anatomy((str(value.dtype), steady_repr(value.tolist())))
    if isinstance(value, ModuleType):
        return Anatomy(value.__name__)
    return Anatomy(steady_repr(value), dict(getattr(value, "__dict__", {})))


def steady_repr(value: object) -> str:
    """Return a value's `repr` without any address in memory."""
    return ADDRESS.sub("", repr(value))


def members_of(cls: type) -> dict[str, object]:
    """Return a class's bases, its own methods and attributes, and any fields of pydantic's."""
    members: dict[str, object] = {"__bases__": cls.__bases__}
    for name, member in vars(cls).items():
        if inspect.isfunction(member) or not name.startswith("__"):
            members[name] = member
    for name, setting in vars(cls).get("__pydantic_fields__", {}).items():
        members[name] = (
            setting.annotation,
            setting.default,
            setting.default_factory,
            setting.metadata,
        )
    return members
