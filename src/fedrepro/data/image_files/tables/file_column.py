"""Finds the column of a table that names the images, and the file that each of its cells means."""

import posixpath
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from os.path import commonprefix, realpath
from pathlib import Path

from fedrepro.data.image_files.containers import Container
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.pictures import IMAGE_SUFFIXES
from fedrepro.data.image_files.questions import Answer
from fedrepro.data.image_files.tables.csv_table import CsvTable
from fedrepro.data.names import folded
from fedrepro.errors import InputError, few_of

NEARLY_AS_MANY = 0.9
"""A column may be that of the images if it names this share of what the best column names."""


@dataclass(frozen=True)
class ImageTable:
    """This is a table whose rows have been matched with image files."""

    table: CsvTable
    file_column: int
    files_by_line: dict[int, list[str]]
    """Each row may mean any of these files. A sound row has exactly one."""


class FileIndex:
    """The index looks up a container's images by path or by name, with or without the extension."""

    def __init__(self, container: Container, table_folders: list[Path]) -> None:
        self.container = container
        self.start_folders = [container.path, container.path.parent, *table_folders]
        """A table's paths may start from any of these folders."""
        self.names_by_spelling: defaultdict[str, list[str]] = defaultdict(list)
        for name in container.names:
            path = folded(name)
            for spelling in {path, posixpath.splitext(path)[0]}:
                self.names_by_spelling[spelling].append(name)
                if "/" in spelling:
                    self.names_by_spelling[posixpath.basename(spelling)].append(name)
        self._cached_prefixes = cache(self._prefixes_for)

    def has_file_called(self, cell: str) -> bool:
        """Return whether an image, in whichever folder, has the name that a cell ends in."""
        return folded(_base_name(cell)) in self.names_by_spelling

    def files_meant_by(self, cells: list[str], findings: Findings) -> list[list[str]]:
        """Return the files that each cell may mean."""
        paths = [_as_path(cell) for cell in cells]
        files = [self._files_at(path) for path in paths]
        if any(files):
            return files

        # The paths may start with folders that exist only where the table was written.
        folders = [path.split("/")[:-1] for path in paths]
        shared_folders = commonprefix(folders)  # noqa: RUF071 (by parts)
        for depth in range(1, len(shared_folders) + 1):
            top = "/".join(shared_folders[:depth]) + "/"
            if top != "/" and self._is_folder_here(top):
                continue  # the table then means the files in that folder, and not ours
            files_below = [self._files_at(path.removeprefix(top)) for path in paths]
            if any(files_below):
                findings.pass_over("top folders in the table's paths that are not here", depth)
                return files_below
        return files

    def _is_folder_here(self, folder: str) -> bool:
        return any((start / folder).is_dir() for start in self.start_folders)

    def _files_at(self, path: str) -> list[str]:
        """Return the images that fit a path. One that fits it to the letter is the only one."""
        folder, file = posixpath.split(path)
        spellings = [path]
        if folder:
            spellings += [prefix + file for prefix in self._cached_prefixes(folder)]
        for spelling in spellings:
            names = self.names_by_spelling.get(folded(spelling))
            if names:
                return [spelling] if spelling in names else names
        return []

    def _prefixes_for(self, folder: str) -> list[str]:
        """Return what the container may call a folder that the table reaches by another way."""
        prefixes = []
        if "\0" not in folder:  # the system refuses to look such a path up
            for start in self.start_folders:
                real_path = Path(realpath(start / folder))
                if real_path in self.container.prefixes:
                    prefixes.append(self.container.prefixes[real_path])
        root = self.container.path
        for way_to_root in (f"{root}/", f"{root.name}/"):
            prefixes.append(folded(f"{folder}/").removeprefix(folded(way_to_root)))
        return prefixes


def match_with_files(
    table: CsvTable, file_heading: str, index: FileIndex, findings: Findings
) -> ImageTable:
    """Find a table's column of images, and the files that each row may mean."""
    if not table.rows:
        raise InputError(f"{table.name} has only a header, and names no image.")
    column = table.find_column(file_heading)
    if column is None:
        column = _file_column_by_cells(table, index, findings)
    files_of_rows = index.files_meant_by(table.cells(column), findings)
    files_by_line = {}
    for line, files in zip(table.rows, files_of_rows, strict=True):
        files_by_line[line] = _without_ignored(files, index.container)
    return ImageTable(table, column, files_by_line)


def _without_ignored(files: list[str], container: Container) -> list[str]:
    """Leave out ignored files. If all are, keep one, so that its row is not taken for missing."""
    used = [name for name in files if not container.ignores(name)]
    if files and not used:
        return [files[0]]
    return used


def _file_column_by_cells(table: CsvTable, index: FileIndex, findings: Findings) -> int:
    """Return the column that names the most images, and ask if others name about as many."""
    image_cells = {}
    for column in range(len(table.header)):
        cells = set(filter(index.has_file_called, set(table.filled_cells(column))))
        if cells:
            image_cells[column] = cells
    if not image_cells:
        names = index.container.names
        example = names[0] if names else "none, as it has no images"
        raise InputError(
            f"No column of {table.name} names an image in {index.container.path}, such as "
            f"{example}. Its header is: {few_of(table.header, 20)}."
        )

    best, *others = _likeliest_columns(image_cells)
    if index.has_file_called(table.header[best]):
        raise InputError(f"{table.name} has no header. Add a first line such as `file,label`.")
    rivals = [column for column in others if _stems(table, column) != _stems(table, best)]
    if rivals:
        headings = table.headings([best, *rivals])
        answers = [Answer("columns", {"file": heading}, "this one") for heading in headings]
        findings.ask(
            f"Several columns of {table.name} name images. Which has those to train on?", *answers
        )
    return best


def _likeliest_columns(image_cells: dict[int, set[str]]) -> list[int]:
    """Return the columns that name about the most images, given each one's cells that do."""
    enough = NEARLY_AS_MANY * max(map(len, image_cells.values()))
    columns = [column for column, cells in image_cells.items() if len(cells) >= enough]
    # A cell with an extension surely names a file, while a number may do so by chance.
    with_extensions = []
    for column in columns:
        example = min(image_cells[column])
        if example.lower().endswith(IMAGE_SUFFIXES):
            with_extensions.append(column)
    return with_extensions or columns


def _stems(table: CsvTable, column: int) -> list[str]:
    """Return the names in a column, without their folders and extensions."""
    return [posixpath.splitext(_base_name(cell))[0] for cell in table.cells(column)]


def _as_path(cell: str) -> str:
    return posixpath.normpath(cell.replace("\\", "/"))


def _base_name(cell: str) -> str:
    return posixpath.basename(_as_path(cell))
