"""Runs users' files, so that no earlier version of one, nor another's helper, stands in for it."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from fedrepro.errors import InputError
from fedrepro.paths import PACKAGE
from fedrepro.plugins.calls import HelperFinder, execute
from fedrepro.plugins.fingerprint import (
    PLUGIN_PATHS,
    Fingerprinter,
    files_of,
    import_folders,
    is_users,
)

LOADED: dict[Path, ModuleType] = {}
HELPERS: dict[Path, set[Path]] = {}
"""For each of those files, the user's other modules that running it imported."""
IMPORTED: set[str] = set()
DISPLACED: dict[str, ModuleType] = {}
"""The modules of a notebook or a script that had to make way for new copies."""


@dataclass(frozen=True)
class Reference:
    """`module:name` in this package, or `file.py:name` in a user's `folder`."""

    target: str
    folder: str | None = None

    @property
    def source(self) -> str | Path:
        source = self.target.rpartition(":")[0]
        return Path(self.folder, source) if self.folder else source

    def load(self, *, afresh: bool = False) -> Any:
        """Afresh, a user's file is run again, and what others have from it stays as it is."""
        source, name = self.source, self.target.rpartition(":")[2]
        module = import_file(source) if isinstance(source, Path) else import_module(source)
        if afresh and isinstance(source, Path):
            module = run_again(source, module)
        if not hasattr(module, name):
            homes = {key: getattr(each, "__module__", None) for key, each in vars(module).items()}
            own = ", ".join(key for key, home in homes.items() if home == module.__name__)
            raise InputError(f"{source} defines no '{name}'. It has: {own or 'nothing'}.")
        return getattr(module, name)

    def describe(self, error: BaseException) -> str:
        """Say what an error is, and where in the user's file it arose if it did."""
        return users_fault(error, [Path(self.source)]) or str(error) or repr(error)


def users_reference(typed: str, base: Path) -> Reference | None:
    file, colon, name = (part.strip() for part in typed.rpartition(":"))
    if not colon and typed.endswith(".py"):
        raise InputError(f"{typed}: add the name to use from it, as in {typed}:NAME.")
    if not file.endswith(".py"):
        return None
    path = (base / Path(file).expanduser()).resolve()
    if not path.is_file():
        raise InputError(f"{typed}: there is no file {path}.")
    return Reference(f"{path.name}:{name}", str(path.parent))


def forget() -> None:
    """Each plan and each job starts with this, and so sees users' files as they are now."""
    LOADED.clear()
    files_of.cache_clear()
    forget_helpers()
    PLUGIN_PATHS.clear()


def forget_helpers() -> None:
    while IMPORTED:
        sys.modules.pop(IMPORTED.pop(), None)
    sys.path[:] = [each for each in sys.path if each not in PLUGIN_PATHS]
    invalidate_caches()


@contextmanager
def modules_as_found() -> Iterator[None]:
    """After the block, a notebook has its own modules again, so that it can reload them."""
    DISPLACED.clear()
    try:
        yield
    finally:
        IMPORTED.difference_update(DISPLACED)
        sys.modules.update(DISPLACED)


def modules() -> list[ModuleType]:
    """Users' files and their helpers, as far as they have been run."""
    return [*LOADED.values(), *(sys.modules[name] for name in IMPORTED if name in sys.modules)]


def users_modules(names: Iterable[str]) -> dict[str, Path]:
    # vars(), because some libraries' modules import more when asked for any attribute.
    modules = {name: sys.modules[name] for name in names}
    files = {
        name: vars(each).get("__file__")
        for name, each in modules.items()
        if isinstance(each, ModuleType)
    }
    paths = {name: Path(file).resolve() for name, file in files.items() if isinstance(file, str)}
    return {name: path for name, path in paths.items() if is_users(path) and path.is_file()}


@contextmanager
def tracked() -> Iterator[None]:
    """Note what the block adds to Python's modules and path, for `forget`."""
    modules, path = set(sys.modules), set(sys.path)
    sys.meta_path.insert(0, HelperFinder)
    try:
        yield
    finally:
        sys.meta_path.remove(HelperFinder)
        IMPORTED.update(users_modules(sys.modules.keys() - modules))
        PLUGIN_PATHS.update(set(sys.path) - path)


def is_running_users_code() -> bool:
    return HelperFinder in sys.meta_path


def import_file(path: Path) -> ModuleType:
    if path in LOADED:
        return LOADED[path]
    files = {file for file in Fingerprinter().files([path]) if not file.is_relative_to(PACKAGE)}
    others = [each for each in sys.path if each in PLUGIN_PATHS]
    if helpers := files - {path}:  # a notebook may have imported them, or namesakes, before
        stems = {
            helper.parent.name if helper.stem == "__init__" else helper.stem for helper in helpers
        }
        namesakes = users_modules(
            name for name in list(sys.modules) if name.split(".")[-1] in stems
        )
        DISPLACED.update({name: sys.modules[name] for name in namesakes.keys() - IMPORTED})
        IMPORTED.update(namesakes)
    forget_helpers()
    module = ModuleType(f"fedrepro_user_{sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    try:
        with tracked():
            folders = list(map(str, import_folders(path)))  # they come first, as for a script
            sys.path[:] = [*folders, *(each for each in sys.path if each not in folders)]
            execute(path, module)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(users_fault(error, files) or f"{path}: {error}") from error
    sys.path += [each for each in others if each not in sys.path]
    LOADED[path], HELPERS[path] = module, set(users_modules(IMPORTED).values())
    return module


def run_again(path: Path, loaded: ModuleType) -> ModuleType:
    module = ModuleType(loaded.__name__)
    module.__file__ = str(path)
    with tracked():
        execute(path, module)
    return module


def users_line(error: BaseException, files: Iterable[Path]) -> str | None:
    """Return the error's innermost line in one of `files`, if it passed through any."""
    names = {str(file) for file in files}
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in names:
            return f"{frame.filename}, line {frame.lineno}"
    return None


def users_fault(error: BaseException, files: Iterable[Path]) -> str | None:
    line = users_line(error, files)
    return line and f"{line}: {type(error).__name__}: {error}"
