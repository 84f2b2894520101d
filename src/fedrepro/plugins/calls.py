"""Shows a watcher the paths that users' code hands to a library.

Python tells us when it opens a file, but a library in C does not. So `compiling.py` turns each call
`f(a, b)` in users' code into `prepared(f, a, b)()`. Only a call that hands a path to a library
gains a frame by that, so `super()` and `eval` work as usual.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from fedrepro.plugins.locations import is_users

FILE_NAME = re.compile(r"[^\s@]*(/|\.\w+)")
"""A text looks like a file's name if it is one word that ends in a slash or in an extension."""
LONGEST_PATH = 4096
AUDITED_PACKAGES = (sys.stdlib_module_names - {"ctypes"}) | {"fedrepro"}
"""Python reports what these packages open, so calls of them need no watching."""

Watcher = Callable[[list[Path]], AbstractContextManager[None]]
"""A watcher gets the paths that a library is handed, and the call takes place in its block."""
WATCHERS: list[Watcher] = []
"""Only the last watcher is in use."""


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Within the block, show `watcher` the paths that users' code hands to libraries."""
    WATCHERS.append(watcher)
    try:
        yield
    finally:
        WATCHERS.pop()


def prepared(function: Any, /, *arguments: Any, **options: Any) -> Any:
    """Return a function of no arguments that makes the call, watched if a library gets a path."""
    if not callable(function):
        return function  # so that calling it fails as usual
    call = partial(function, *arguments, **options)
    if not WATCHERS:
        return call
    values = [*arguments, *options.values()]
    paths = paths_among(values)
    if not paths:
        return call
    # The library's function may itself be an argument, as in `map(read, paths)`.
    functions = filter(callable, [function, *values])
    if not any(map(is_library_function, functions)):
        return call

    def watched_call() -> Any:
        with WATCHERS[-1](paths):
            return call()

    return watched_call


def paths_among(values: list[Any]) -> list[Path]:
    """Return the paths that a call's arguments stand for, and the files in any list among them."""
    paths = []
    listed_files = []
    for value in values:
        path = as_path(value)
        if path:
            paths.append(path)
        elif is_list_of_paths(value):
            listed_files += files_among(value)
    return paths + listed_files


def is_list_of_paths(value: Any) -> bool:
    """Return whether a value is a list or a tuple that starts with a path."""
    return type(value) in (list, tuple) and len(value) > 0 and as_path(value[0]) is not None


def files_among(items: list[Any]) -> list[Path]:
    """Return the files in a list. A folder's name in one is more likely a column's, or a key."""
    paths = map(as_path, items)
    return [path for path in paths if path and not is_folder(path)]


def as_path(value: object) -> Path | None:
    """Return a value as a path, if it is one, names something on disk, or looks like a file."""
    if isinstance(value, os.PathLike):
        return Path(os.fsdecode(value))
    if not (isinstance(value, str | bytes) and 0 < len(value) < LONGEST_PATH):
        return None
    text = os.fsdecode(value)
    if not text.isprintable():
        return None
    if FILE_NAME.fullmatch(text) or os.access(text, os.F_OK):
        return Path(text)
    return None


def is_folder(path: Path) -> bool:
    """Stand in for `Path.is_dir`, which would be recorded as if users' code had looked there."""
    return os.access(path / "..", os.F_OK)


def is_library_function(function: object) -> bool:
    """Return whether a function may read files unseen. A user's own cannot, as it is prepared."""
    package = defining_module(function).partition(".")[0]
    if package in AUDITED_PACKAGES:
        return False
    file = getattr(sys.modules.get(package), "__file__", None)
    return not (file and is_users(Path(file)))


def defining_module(function: Any) -> str:
    """Return the name of the module whose code a call runs, or "" if the function does not say."""
    if isinstance(function, partial):
        return defining_module(function.func)
    module = None
    if isinstance(function, type):  # it may have inherited its constructor from a library
        module = getattr(function.__init__, "__module__", None)  # type: ignore[misc]
    module = module or getattr(function, "__module__", None)
    if module:
        return str(module)
    # A method in C names no module, but the class that it belongs to does.
    owner = getattr(function, "__self__", None)
    if owner is None or isinstance(owner, ModuleType):
        return ""
    owner_class = owner if isinstance(owner, type) else type(owner)
    return str(owner_class.__module__ or "")
