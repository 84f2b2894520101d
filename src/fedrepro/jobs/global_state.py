"""Finds state that users' code keeps outside `self`, where no checkpoint would hold it."""

import inspect
import io
import pickle
import random
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from types import FunctionType

import numpy as np

from fedrepro.engine.algorithm import Component, attributes_of
from fedrepro.engine.pickling import encode
from fedrepro.engine.users_code import error_in, is_built_in
from fedrepro.errors import InputError
from fedrepro.plugins import loading


class GlobalState:
    """Make it before a run starts, and call `check` as it goes."""

    def __init__(self, *components: Component) -> None:
        self.components = [component for component in components if not is_built_in(component)]
        self.before = self.now()
        self.defaults: dict[tuple[type, str], bytes] = {}

    def check(self) -> None:
        self.check_defaults()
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

    def check_defaults(self) -> None:
        """A checkpoint holds the value that a defaultdict's factory gives, so that must stay."""
        for component in self.components:
            for name, value in attributes_of(component).items():
                now = default_of(value)
                if now and self.defaults.setdefault((type(component), name), now) != now:
                    problem = f"keeps self.{name}, whose default changes as the run goes"
                    raise error_in(component, f"{problem}. Use a dict, and `.get` or `.setdefault`")


def default_of(state: object) -> bytes | None:
    if not (isinstance(state, defaultdict) and state.default_factory):
        return None
    encoded = io.BytesIO()
    with suppress(Exception):  # a value that cannot be stored is refused as such
        encode(state.default_factory(), encoded)
    return sha256(encoded.getvalue()).digest()


def contents(owner: object, prefix: str, own: set[str]) -> Iterator[tuple[str, object]]:
    """A module's values, with those in the classes and functions that `own` modules define."""
    for name, value in list(vars(owner).items()):
        if name.startswith("__") or inspect.ismodule(value) or draws_globally(value):
            continue
        if not isinstance(value, type | FunctionType):
            yield prefix + name, trace(value)
        elif value.__module__ in own and value.__qualname__ == prefix + name:
            yield from contents(value, f"{prefix}{name}.", own)
            yield f"a default of {prefix}{name}", trace(getattr(value, "__defaults__", None))


def draws_globally(value: object) -> bool:
    """Whether it is a function such as `random.choice`, whose generator each round seeds."""
    name = value.__name__ if inspect.isroutine(value) and hasattr(value, "__name__") else ""
    return bool(name) and any(vars(module).get(name) is value for module in (random, np.random))


def trace(value: object) -> object:
    """Something that changes when the value does."""
    with suppress(Exception):  # an object may refuse to be pickled in any way
        return sha256(pickle.dumps(value)).digest()
    return id(value)
