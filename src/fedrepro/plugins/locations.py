"""Tells users' files from ours and from libraries', and finds the files that an import runs."""

import sys
import sysconfig
from functools import cache
from pathlib import Path

from fedrepro.files import read_json
from fedrepro.paths import PACKAGE

STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
IMPORT_FOLDERS_SUFFIX = ".import-folders"
"""A file that was made from cells has a list of its notebook's import folders, with this suffix."""
PLUGIN_PATHS: set[str] = set()
"""These entries of `sys.path` are there only for some user's file, and so differ by process."""


def is_ours(path: Path) -> bool:
    """Return whether a path lies in fedrepro's own package."""
    return path.is_relative_to(PACKAGE)


@cache
def is_library(path: Path) -> bool:
    """Return whether a path lies in the standard library, or where packages are installed."""
    if path == STANDARD_LIBRARY or path.name in ("site-packages", "dist-packages"):
        return True
    if str(path) in sys.path and any(path.glob("*.dist-info")):  # as after `pip install --target`
        return True
    is_root = path == path.parent
    return not is_root and is_library(path.parent)


def is_users(path: Path) -> bool:
    """Return whether a path is a user's, which is to say neither a library's nor ours."""
    return not (is_library(path) or is_ours(path))


def users_search_path() -> list[Path]:
    """Return the user's entries of `sys.path`, without those that were added for a plug-in."""
    entries = [Path(entry).resolve() for entry in sys.path if entry not in PLUGIN_PATHS]
    return [entry for entry in entries if is_users(entry)]


def import_folders(path: Path) -> list[Path]:
    """Return where a user's file finds its helpers: beside it, and where its notebook did."""
    folders = [path.parent]
    listing = path.with_suffix(IMPORT_FOLDERS_SUFFIX)
    if listing.exists():
        folders += map(Path, read_json(listing))
    return folders


def package_root(path: Path) -> list[Path]:
    """Return a list with the first folder above `path` that is not a package, if there is one."""
    for folder in path.parents:
        if not (folder / "__init__.py").exists():
            return [folder]
    return []


def module_files(root: Path, parts: list[str]) -> list[Path]:
    """Return the files under `root` that run when the module with these name parts is imported."""
    candidates = []
    stem = root
    for part in parts:
        stem = stem / part
        candidates += [Path(f"{stem}.py"), stem / "__init__.py"]
    return [file for file in candidates if file.is_file()]


def users_files_of(module: str, importer: Path) -> list[Path]:
    """Return the user's files that run when the file `importer` imports `module`."""
    parts = module.lstrip(".").split(".")
    for root in folders_searched_for(module, importer):
        files = module_files(root, parts)
        if files:
            return [file for file in files if not is_ours(file)]
    return []


def folders_searched_for(module: str, importer: Path) -> list[Path]:
    """Return the folders in which `importer` may find a user's module, in the order of search."""
    leading_dots = len(module) - len(module.lstrip("."))
    if leading_dots:
        return [importer.parents[leading_dots - 1]]
    if is_ours(importer):
        return users_search_path()
    return [*import_folders(importer), *package_root(importer), *users_search_path()]
