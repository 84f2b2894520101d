"""Find the column of a table that names the images, and the file that each of its cells means."""

import posixpath
from collections import defaultdict
from functools import cache
from os.path import commonprefix, realpath
from pathlib import Path

from fedrepro.data.image_files.containers import Container
from fedrepro.data.image_files.csv_table import CsvTable, folded
from fedrepro.data.image_files.findings import Answer, Findings
from fedrepro.data.image_files.pictures import SUFFIXES
from fedrepro.errors import InputError, few_of

NEARLY_AS_MANY = 0.9


def as_path(cell: str) -> str:
    return posixpath.normpath(cell.replace("\\", "/"))


class Files:
    """The images of a container, by path or by name, with or without the extension."""

    def __init__(self, container: Container, table_folders: list[Path]) -> None:
        self.container = container
        self.starts = [container.path, container.path.parent, *table_folders]
        """The folders from which a table's paths may start."""
        self.by_key: defaultdict[str, list[str]] = defaultdict(list)
        for name in container.names:
            path = folded(name)
            for key in {path, posixpath.splitext(path)[0]}:
                self.by_key[key].append(name)
                if "/" in key:
                    self.by_key[posixpath.basename(key)].append(name)
        self.prefixes = cache(self._prefixes)

    def has_a_file_called(self, cell: str) -> bool:
        return folded(posixpath.basename(as_path(cell))) in self.by_key

    def meant_by(self, cells: list[str], findings: Findings) -> list[list[str]]:
        """Return the files that each cell may mean."""
        paths = list(map(as_path, cells))
        found = list(map(self._matches, paths))
        if any(found):
            return found
        shared = commonprefix([path.split("/")[:-1] for path in paths])  # noqa: RUF071 (by parts)
        for depth in range(1, len(shared) + 1):
            top = "/".join(shared[:depth]) + "/"
            if top != "/" and any((start / top).is_dir() for start in self.starts):
                continue  # the table then means the files in that folder, and not ours
            shortened = [self._matches(path.removeprefix(top)) for path in paths]
            if any(shortened):
                findings.pass_over("top folders in the table's paths that are not here", depth)
                return shortened
        return found

    def _matches(self, path: str) -> list[str]:
        folder, file = posixpath.split(path)
        ways = [path]
        if folder:
            ways += [prefix + file for prefix in self.prefixes(folder)]
        for way in ways:
            if names := self.by_key.get(folded(way)):
                return [way] if way in names else names
        return []

    def _prefixes(self, folder: str) -> list[str]:
        """Return what the container may call a folder that the table reaches by another way."""
        root, known = self.container.path, self.container.folders
        reals = [Path(realpath(start / folder)) for start in self.starts if "\0" not in folder]
        found = [known[real] for real in reals if real in known]
        roots = (folded(f"{root}/"), folded(f"{root.name}/"))
        return found + [folded(f"{folder}/").removeprefix(start) for start in roots]


def file_column(table: CsvTable, heading: str, files: Files, findings: Findings) -> int:
    """Return the column with this heading, or else the one that names the most images."""
    if (named := table.find(heading)) is not None:
        return named
    names_in = {}
    for column in range(len(table.header)):
        if cells := set(filter(files.has_a_file_called, set(table.cells(column)) - {""})):
            names_in[column] = cells
    if not names_in:
        raise InputError(
            f"No column of {table.name} names an image in {files.container.path}, such as "
            f"{few_of(files.container.names[:1]) or 'none, as it has no images'}. "
            f"Its header is: {few_of(table.header, 20)}."
        )
    best, *rivals = _likeliest(names_in)
    if files.has_a_file_called(table.header[best]):
        raise InputError(f"{table.name} has no header. Add a first line such as `file,label`.")
    if rivals := [column for column in rivals if _stems(table, column) != _stems(table, best)]:
        findings.ask(
            f"Several columns of {table.name} name images. Which has those to train on?",
            *(Answer("columns", {"file": table.header[i]}, "this one") for i in (best, *rivals)),
        )
    return best


def _likeliest(names_in: dict[int, set[str]]) -> list[int]:
    """A cell with an extension surely names a file, while a number may do so by chance."""
    most = max(map(len, names_in.values()))
    many = [column for column, cells in names_in.items() if len(cells) >= NEARLY_AS_MANY * most]
    sure = [column for column in many if min(names_in[column]).lower().endswith(SUFFIXES)]
    return sure or many


def _stems(table: CsvTable, column: int) -> list[str]:
    names = (posixpath.basename(as_path(cell)) for cell in table.cells(column))
    return [posixpath.splitext(name)[0] for name in names]
