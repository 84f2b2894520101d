"""Where each of a user's files goes in code/, so that it can be imported from there.

A file that the configuration names goes at the top of a folder, with its helpers beside it under
the names by which they are imported. A folder's own name may be private, so only packages keep it.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.plugins.fingerprint import import_folders, mentioned_modules, package_root, parse

Layout = dict[Path, Path]
"""The file that is copied to each place."""


def layout_of(helpers: dict[Path, set[Path]]) -> tuple[Layout, dict[Path, Path]]:
    """Take each named file's helpers. Return the layout, and the place of each named file."""
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    for named in helpers:
        by_folder[named.parent].append(named)
    layout: Layout = {}
    places = {}
    for files in by_folder.values():
        home = free_folder(layout)
        for named in files:
            places[named] = home / named.name
            put(layout, places[named], named)
            for place, helper in beside(named, helpers[named]):
                put(layout, home / place, helper)
    return layout, places


def free_folder(layout: Layout) -> Path:
    """The first is code/ itself. No other can be imported from there, as its name has a dash."""
    if not layout:
        return Path()
    taken = {place.parts[0] for place in layout}
    names = (f"folder-{number}" for number in count(2))
    return Path(next(name for name in names if name not in taken))


def put(layout: Layout, place: Path, file: Path) -> None:
    if layout.setdefault(place, file) != file:
        raise InputError(
            f"{layout[place]} and {file} are imported under one name by the code of one folder, "
            "so they cannot both be published. Rename one of them."
        )


def beside(named: Path, helpers: set[Path]) -> Iterator[tuple[Path, Path]]:
    """Yield each helper, after the way to it from the named file's folder."""
    folders = import_folders(named)
    tops = imported_tops({named, *helpers}, folders)
    for helper in sorted(helpers):
        roots = [top.parent for top in tops if helper.is_relative_to(top)]
        for root in roots or [likely_root(helper, folders)]:
            yield helper.relative_to(root), helper


def likely_root(helper: Path, folders: list[Path]) -> Path:
    """Return the folder from which a helper is imported, though no import statement names it."""
    [own_root] = package_root(helper)
    if own_root in [Path(entry).resolve() for entry in sys.path]:
        return own_root
    return next((folder for folder in folders if helper.is_relative_to(folder)), own_root)


def imported_tops(files: set[Path], folders: list[Path]) -> list[Path]:
    """Return the top-level modules and packages that these files' import statements reach."""
    modules: set[str] = set()
    for file in files:
        modules.update(f"{module}." for module in mentioned_modules(parse(file)))
    tops = set()
    for file in files:
        module = file.parent if file.name == "__init__.py" else file.with_suffix("")
        for root in module.parents:
            is_in_a_package = (root / "__init__.py").exists() and root not in folders
            name = ".".join(module.relative_to(root).parts)
            if not is_in_a_package and any(found.startswith(f"{name}.") for found in modules):
                tops.add(root / file.relative_to(root).parts[0])
    return sorted(tops)
