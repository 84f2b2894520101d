"""Decides where each of a user's files goes in code/, so that it can be imported from there.

A file that the configuration names goes at the top of a folder, with its helpers beside it under
the names by which they are imported. A folder's own name may be private, so only packages keep it.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.plugins.locations import import_folders, package_root
from fedrepro.plugins.syntax import mentioned_modules, parse


@dataclass
class CodeLayout:
    """A layout says where in code/ each of the user's files is copied to."""

    originals: dict[Path, Path] = field(default_factory=dict)
    """Each path in code/ has one of the user's files as its original."""
    named_copies: dict[Path, Path] = field(default_factory=dict)
    """Each file that the configuration names has its copy at a path in code/."""

    def files(self) -> list[tuple[Path, Path]]:
        """Return each path in code/ with its original, in the order of the paths."""
        return sorted(self.originals.items())

    def top_level_names(self) -> set[str]:
        return {copy.parts[0] for copy in self.originals}

    def add(self, copy: Path, original: Path) -> None:
        earlier = self.originals.setdefault(copy, original)
        if earlier != original:
            raise InputError(
                f"{earlier} and {original} are imported under one name by the code of one folder, "
                "so they cannot both be published. Rename one of them."
            )

    def free_folder(self) -> Path:
        """Return code/ itself at first, and then a folder whose dash keeps imports out of it."""
        if not self.originals:
            return Path()
        taken = self.top_level_names()
        names = (f"folder-{number}" for number in count(2))
        return Path(next(name for name in names if name not in taken))


def layout_of(helpers: dict[Path, set[Path]]) -> CodeLayout:
    """Lay out the named files and their helpers. Those from one folder stay together."""
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    for named in helpers:
        by_folder[named.parent].append(named)
    layout = CodeLayout()
    for files in by_folder.values():
        folder = layout.free_folder()
        for named in files:
            layout.named_copies[named] = folder / named.name
            layout.add(folder / named.name, named)
            add_helpers(layout, folder, named, helpers[named])
    return layout


def add_helpers(layout: CodeLayout, folder: Path, named: Path, helpers: set[Path]) -> None:
    """Put a named file's helpers in its folder, under each name by which they are imported."""
    searched = import_folders(named)
    top_levels = imported_top_levels({named, *helpers}, searched)
    for helper in sorted(helpers):
        roots = [top.parent for top in top_levels if helper.is_relative_to(top)]
        if not roots:
            roots = [likely_root(helper, searched)]
        for root in roots:
            layout.add(folder / helper.relative_to(root), helper)


def likely_root(helper: Path, searched: list[Path]) -> Path:
    """Return the folder from which a helper is imported, though no import statement names it."""
    [helpers_root] = package_root(helper)
    python_path = [Path(entry).resolve() for entry in sys.path]
    if helpers_root not in python_path:
        for folder in searched:
            if helper.is_relative_to(folder):
                return folder
    return helpers_root


def imported_top_levels(files: set[Path], searched: list[Path]) -> list[Path]:
    """Return the top-level modules and packages that these files' import statements reach."""
    imported: set[str] = set()
    for file in files:
        imported.update(f"{module}." for module in mentioned_modules(parse(file)))
    top_levels = set()
    for file in files:
        module = file.parent if file.name == "__init__.py" else file.with_suffix("")
        for root in module.parents:
            is_in_a_package = (root / "__init__.py").exists() and root not in searched
            prefix = ".".join(module.relative_to(root).parts) + "."
            if not is_in_a_package and any(name.startswith(prefix) for name in imported):
                top_levels.add(root / file.relative_to(root).parts[0])
    return sorted(top_levels)
