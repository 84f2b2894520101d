"""Finds state that users' code keeps outside `self`, where no checkpoint would hold it."""

import inspect
import pickle
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from types import FunctionType

from fedrepro.engine.algorithm import Component, is_built_in
from fedrepro.errors import InputError
from fedrepro.plugins import loading


class GlobalState:
    """Make it before a run starts, and call `check` as it goes."""

    def __init__(self, *components: Component) -> None:
        self.components = [component for component in components if not is_built_in(component)]
        self.before = self.now()

    def check(self) -> None:
        for file, values in self.now().items():
            before = self.before.setdefault(file, values)  # a helper may be imported later
            for name in (name for name, value in values.items() if before.get(name) != value):
                raise InputError(
                    f"{Path(file).name}: {name} changes as the run goes, and a checkpoint would "
                    "lose that. Keep it on `self`, and set it in `start`."
                )

    def now(self) -> dict[str, dict[str, object]]:
        modules = loading.modules()
        own = {module.__name__ for module in modules}
        found = {str(each.__file__): dict(contents(each, "", own)) for each in modules}
        for component in self.components:
            in_file = found.setdefault(inspect.getfile(kind := type(component)), {})
            in_file[f"{kind.__name__}.settings"] = trace(component.settings.model_dump())
        return found


def contents(owner: object, prefix: str, own: set[str]) -> Iterator[tuple[str, object]]:
    """A module's values, with those in the classes and functions that `own` modules define."""
    for name, value in list(vars(owner).items()):
        if name.startswith("__") or inspect.ismodule(value):
            continue
        if not isinstance(value, type | FunctionType):
            yield prefix + name, trace(value)
        elif value.__module__ in own and value.__qualname__ == prefix + name:
            yield from contents(value, f"{prefix}{name}.", own)
            yield f"a default of {prefix}{name}", trace(getattr(value, "__defaults__", None))


def trace(value: object) -> object:
    """Something that changes when the value does."""
    with suppress(Exception):  # an object may refuse to be pickled in any way
        return sha256(pickle.dumps(value)).digest()
    return id(value)
