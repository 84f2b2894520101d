"""Finds state that users' code keeps outside `self`, where no checkpoint would hold it."""

import inspect
import io
import pickle
import random
from collections import defaultdict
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

Snapshot = dict[str, object]
"""For each variable of one file, a snapshot has a token that changes when the variable does."""


class GlobalState:
    """Watches the variables in users' files. Make one before a run, and `check` as the run goes."""

    def __init__(self, *components: Component) -> None:
        self.components = [component for component in components if not is_built_in(component)]
        self.first_snapshots = self.snapshots()
        self.first_defaults: dict[tuple[type, str], bytes] = {}

    def check(self) -> None:
        """Raise if any state that a checkpoint would lose has changed."""
        self.check_defaults()
        for file, snapshot in self.snapshots().items():
            # A helper may have been imported after the run began.
            first_snapshot = self.first_snapshots.setdefault(file, snapshot)
            for name, token in snapshot.items():
                if first_snapshot.get(name) != token:
                    raise InputError(
                        f"{Path(file).name}: {name} changes as the run goes, and a checkpoint "
                        "would lose that. Keep it on `self`, and set it in `start`."
                    )

    def snapshots(self) -> dict[str, Snapshot]:
        """Return a snapshot of each user's file, which includes its components' settings."""
        modules = loading.loaded_modules()
        module_names = {module.__name__ for module in modules}
        snapshots = {str(module.__file__): snapshot_of(module, module_names) for module in modules}
        for component in self.components:
            component_class = type(component)
            snapshot = snapshots.setdefault(inspect.getfile(component_class), {})
            settings = component.settings.model_dump()
            snapshot[f"{component_class.__name__}.settings"] = change_token(settings)
        return snapshots

    def check_defaults(self) -> None:
        """Raise if a defaultdict's default has changed, as a checkpoint holds only one value."""
        for component in self.components:
            for name, value in attributes_of(component).items():
                default = digest_of_default(value)
                if default is None:
                    continue
                first_default = self.first_defaults.setdefault((type(component), name), default)
                if default != first_default:
                    problem = f"keeps self.{name}, whose default changes as the run goes"
                    raise error_in(component, f"{problem}. Use a dict, and `.get` or `.setdefault`")


def digest_of_default(value: object) -> bytes | None:
    """Return a digest of what a defaultdict's factory gives, or None for any other value."""
    if not (isinstance(value, defaultdict) and value.default_factory):
        return None
    encoded = io.BytesIO()
    with suppress(Exception):  # a value that cannot be stored is refused as such
        encode(value.default_factory(), encoded)
    return sha256(encoded.getvalue()).digest()


def snapshot_of(owner: object, users_modules: set[str], prefix: str = "") -> Snapshot:
    """Return a snapshot of a module's variables, and of those in its own classes and functions."""
    snapshot = {}
    for name, value in list(vars(owner).items()):
        if name.startswith("__") or inspect.ismodule(value) or uses_global_generator(value):
            continue
        full_name = prefix + name
        if not isinstance(value, type | FunctionType):
            snapshot[full_name] = change_token(value)
        elif value.__module__ in users_modules and value.__qualname__ == full_name:
            snapshot |= snapshot_of(value, users_modules, prefix=f"{full_name}.")
            default_arguments = getattr(value, "__defaults__", None)
            snapshot[f"a default of {full_name}"] = change_token(default_arguments)
    return snapshot


def uses_global_generator(value: object) -> bool:
    """Return whether a value is a function like `random.choice`, which each round seeds anew."""
    if not (inspect.isroutine(value) and hasattr(value, "__name__")):
        return False
    return any(vars(module).get(value.__name__) is value for module in (random, np.random))


def change_token(value: object) -> object:
    """Return something that changes when the value does."""
    with suppress(Exception):  # an object may refuse to be pickled in any way
        return sha256(pickle.dumps(value)).digest()
    return id(value)
