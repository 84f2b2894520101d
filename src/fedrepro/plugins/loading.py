"""Runs users' files, so that no earlier version of one, nor another's helper, stands in for it.

A helper is a module of the user's that such a file imports. Python keeps one module for each name,
so the helpers are taken out of `sys.modules` before the next file runs.
"""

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
from fedrepro.plugins.compiling import HelperFinder, execute
from fedrepro.plugins.fingerprint import Fingerprinter, our_files_of
from fedrepro.plugins.locations import PLUGIN_PATHS, import_folders, is_ours, is_users

LOADED: dict[Path, ModuleType] = {}
"""Each user's file that has been run since `forget` has its module here."""
HELPER_FILES: dict[Path, set[Path]] = {}
"""Each file that was run has a set of the helpers' files that it imported."""
HELPER_MODULES: set[str] = set()
"""The helpers have these names in `sys.modules`, and are removed before another file runs."""
DISPLACED: dict[str, ModuleType] = {}
"""These modules of a notebook or a script had to make way for new copies."""


@dataclass(frozen=True)
class Reference:
    """A reference names code: `module:name` in our package, or `file.py:name` in a `folder`."""

    target: str
    folder: str | None = None

    @property
    def source(self) -> str | Path:
        """The source is the name of our module, or the path of the user's file."""
        module_or_file = self.target.rpartition(":")[0]
        if self.folder:
            return Path(self.folder, module_or_file)
        return module_or_file

    def load(self, *, afresh: bool = False) -> Any:
        """Return the class or the function that the reference names.

        With `afresh`, a user's file is run again in a new module, and the first stays as it is.
        """
        source = self.source
        if isinstance(source, Path):
            module = import_file(source)
            if afresh:
                module = run_again(source)
        else:
            module = import_module(source)
        name = self.target.rpartition(":")[2]
        if not hasattr(module, name):
            defined = ", ".join(names_defined_in(module)) or "nothing"
            raise InputError(f"{source} defines no '{name}'. It has: {defined}.")
        return getattr(module, name)

    def describe(self, error: BaseException) -> str:
        """Say what an error is, and where in the user's file it arose if it did."""
        return describe_users_error(error, [Path(self.source)]) or str(error) or repr(error)


def names_defined_in(module: ModuleType) -> Iterator[str]:
    """Yield the names of what a module defines itself, and has not imported."""
    for name, value in vars(module).items():
        if getattr(value, "__module__", None) == module.__name__:
            yield name


def users_reference(typed: str, base: Path) -> Reference | None:
    """Read `file.py:name`, whose path starts at `base`. Return None for any other kind of text."""
    file, colon, name = map(str.strip, typed.rpartition(":"))
    if not colon and typed.endswith(".py"):
        raise InputError(f"{typed}: add the name to use from it, as in {typed}:NAME.")
    if not file.endswith(".py"):
        return None
    path = (base / Path(file).expanduser()).resolve()
    if not path.is_file():
        raise InputError(f"{typed}: there is no file {path}.")
    return Reference(f"{path.name}:{name}", str(path.parent))


def import_file(path: Path) -> ModuleType:
    """Return the module of a user's file, which is run only once until `forget` is called."""
    if path in LOADED:
        return LOADED[path]
    users_files = {file for file in Fingerprinter().files([path]) if not is_ours(file)}
    earlier_folders = [entry for entry in sys.path if entry in PLUGIN_PATHS]
    displace_namesakes(users_files - {path})
    forget_helpers()
    module = empty_module(path)
    sys.modules[module.__name__] = module
    try:
        with tracking_imports():
            search_first(import_folders(path))
            execute(path, module)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(describe_users_error(error, users_files) or f"{path}: {error}") from error
    # The files that were run before this one may still import helpers in their functions.
    sys.path += [folder for folder in earlier_folders if folder not in sys.path]
    LOADED[path] = module
    HELPER_FILES[path] = set(users_modules(HELPER_MODULES).values())
    return module


def run_again(path: Path) -> ModuleType:
    """Return a second module of a file that is loaded. It shares the first one's helpers."""
    module = empty_module(path)
    with tracking_imports():
        execute(path, module)
    return module


def empty_module(path: Path) -> ModuleType:
    """Return a module for a user's file to run in, with a name that no other file gets."""
    path_digest = sha256(bytes(path)).hexdigest()[:12]
    module = ModuleType(f"fedrepro_user_{path_digest}")
    module.__file__ = str(path)
    return module


def search_first(folders: list[Path]) -> None:
    """Put folders at the front of `sys.path`, as Python does with the folder of a script."""
    front = [str(folder) for folder in folders]
    rest = [entry for entry in sys.path if entry not in front]
    sys.path[:] = front + rest


def displace_namesakes(helpers: set[Path]) -> None:
    """Mark for removal the user's modules that are named like these helpers.

    A notebook may have imported the helpers before, or other modules of the same names.
    """
    helper_names = {import_name(helper) for helper in helpers}
    namesakes = [name for name in list(sys.modules) if name.rpartition(".")[2] in helper_names]
    for name in users_modules(namesakes):
        if name not in HELPER_MODULES:
            DISPLACED[name] = sys.modules[name]
            HELPER_MODULES.add(name)


def import_name(file: Path) -> str:
    """Return the last part of the name by which a file is imported."""
    return file.parent.name if file.stem == "__init__" else file.stem


@contextmanager
def restoring_displaced_modules() -> Iterator[None]:
    """After the block, give a notebook its displaced modules back, so that it can reload them."""
    DISPLACED.clear()
    try:
        yield
    finally:
        HELPER_MODULES.difference_update(DISPLACED)
        sys.modules.update(DISPLACED)


@contextmanager
def tracking_imports() -> Iterator[None]:
    """Load the helpers that the block imports in our way, and note them for `forget`."""
    modules_before = set(sys.modules)
    path_before = set(sys.path)
    sys.meta_path.insert(0, HelperFinder)
    try:
        yield
    finally:
        sys.meta_path.remove(HelperFinder)
        HELPER_MODULES.update(users_modules(sys.modules.keys() - modules_before))
        PLUGIN_PATHS.update(set(sys.path) - path_before)


def is_running_users_code() -> bool:
    return HelperFinder in sys.meta_path


def forget() -> None:
    """Forget all users' files. Each plan and job does this first, to see them as they are now."""
    LOADED.clear()
    our_files_of.cache_clear()
    forget_helpers()
    PLUGIN_PATHS.clear()


def forget_helpers() -> None:
    """Take the helpers out of `sys.modules`, and their folders out of `sys.path`."""
    while HELPER_MODULES:
        sys.modules.pop(HELPER_MODULES.pop(), None)
    sys.path[:] = [entry for entry in sys.path if entry not in PLUGIN_PATHS]
    invalidate_caches()


def loaded_modules() -> list[ModuleType]:
    """Return the modules of the users' files that have been run, and of their helpers."""
    helpers = [sys.modules[name] for name in HELPER_MODULES if name in sys.modules]
    return [*LOADED.values(), *helpers]


def users_modules(names: Iterable[str]) -> dict[str, Path]:
    """Return the file of each of these imported modules that is a user's."""
    modules = {name: sys.modules[name] for name in names}
    files = {}
    for name, module in modules.items():
        file = file_of(module)
        if file and is_users(file) and file.is_file():
            files[name] = file
    return files


def file_of(module: object) -> Path | None:
    """Return the file of an entry in `sys.modules`, if it is a module that has one."""
    if not isinstance(module, ModuleType):
        return None
    # Some libraries' modules import more when they are asked for any attribute.
    file = vars(module).get("__file__")
    return Path(file).resolve() if isinstance(file, str) else None


def users_line(error: BaseException, files: Iterable[Path]) -> str | None:
    """Return the error's innermost line in one of `files`, if it passed through any."""
    names = {str(file) for file in files}
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in names:
            return f"{frame.filename}, line {frame.lineno}"
    return None


def describe_users_error(error: BaseException, files: Iterable[Path]) -> str | None:
    """Describe an error with its line in one of `files`, if it passed through any."""
    line = users_line(error, files)
    if line is None:
        return None
    return f"{line}: {type(error).__name__}: {error}"
