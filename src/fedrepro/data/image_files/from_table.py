"""List the images that a table names, with their labels, groups, sites and split."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from os.path import realpath
from pathlib import Path

from fedrepro.data.image_files.columns import (
    NO_SPLIT,
    SAY_THE_SPLIT,
    Roles,
    bit,
    roles_of,
    with_subjects_apart,
)
from fedrepro.data.image_files.containers import Container
from fedrepro.data.image_files.csv_table import CsvTable, folded
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.listing import TEST, TRAIN, Entry, Listing, side_mentioned, side_said
from fedrepro.data.image_files.subfolders import grouped_if_told
from fedrepro.data.spec import DataSpec
from fedrepro.errors import InputError

CONTROL = re.compile(r"[\x00-\x1f]")
NAME_THEM = "Class columns can be listed with `columns: {label: [A, B, ...]}`"


def list_table(
    table: CsvTable, container: Container, spec: DataSpec, findings: Findings
) -> Listing:
    if not table.rows:
        raise InputError(f"{table.name} has only a header, and names no image.")
    roles = roles_of(table, spec.columns, findings)
    needed = 1 + max(i for i in (*roles.at.values(), *roles.labels) if i is not None)
    matches, label_of = _matcher(container, spec.table), _labeller(table, roles, spec, findings)
    lines: defaultdict[str, list[int]] = defaultdict(list)
    entries, rows = [], []
    for line, row in table.rows.items():
        place = f"{table.name}, line {line}"
        if len(row) < needed or any(row[len(table.header) :]):
            findings.problem(
                "Rows with too few or too many cells. Check separators and quotes", place
            )
            continue
        file, group, site, split = ("" if i is None else row[i] for i in roles.at.values())
        label = label_of(row, place)
        if CONTROL.search(file + label + group + site):
            findings.problem("Names with a line break or a control character. Remove it", place)
        if roles.at["split"] is not None and not side_said(split):
            findings.problem("The split must be `train`, `val` or `test`", f"{place}: '{split}'")

        names = matches(file)
        names = [name for name in names if not container.ignores(name)] or names[:1]
        if len(names) > 1:
            findings.problem(
                "Rows that fit several files. Give the whole path", f"{place}: {names}"
            )
        elif names:
            lines[names[0]].append(line)
            if container.ignores(names[0]):
                findings.pass_over("images that `ignore` names")
            elif len(lines[names[0]]) == 1:
                entries.append(Entry(names[0], label, side_said(split), group, site))
                rows.append(row)
        elif spec.missing_images == "skip":
            findings.pass_over("rows whose image is not in the folder")
        else:
            findings.problem(
                "Images that are not in the folder. Add them, or set `missing_images: skip`",
                f"{place}: '{file}'",
            )
    findings.problem(
        "Images listed more than once. Keep one row of each",
        *(f"{name}: lines {numbers}" for name, numbers in lines.items() if len(numbers) > 1),
    )
    if not entries and findings.is_clean:
        findings.problem("The table names no image that is in the folder", table.name)
    findings.pass_over("images that the table does not name", len(container.names) - len(lines))
    if spec.columns.split is not None and roles.at["split"] is None:
        _ask_about_side_folders(entries, findings)
    together = ""
    if spec.columns.group is not None:
        entries, together = with_subjects_apart(entries, rows, table, roles, findings)
    if (column := roles.at["group"]) is not None and any(entry.group for entry in entries):
        together = table.header[column]
    if together and spec.subfolders:
        findings.without_effect("subfolders", f"the groups are those of the column '{together}'")
    elif not together:
        is_open = spec.columns.group is not None and not findings.questions
        entries = grouped_if_told(entries, spec, findings, ask=is_open)
        together = "subfolder" if spec.subfolders == "groups" else ""
    return Listing(container, entries, together)


def _labeller(
    table: CsvTable, roles: Roles, spec: DataSpec, findings: Findings
) -> Callable[[list[str], str], str]:
    """Gives a row's class. In one-hot columns that is the heading above its 1."""
    columns = [table.cells(i) for i in roles.labels if roles.one_hot]
    zero = 0 if any(bit(cell) == 0 for cells in columns for cell in cells) else None
    has_zeros = any(all(bit(cell) == zero for cell in row) for row in zip(*columns, strict=True))
    if has_zeros and spec.zeros is None:
        findings.ask(
            "Some rows have no 1 in any class's column. What does that mean?",
            {"zeros: unlabelled": "no label", "zeros: other": "one more class, of any name"},
        )
    if spec.zeros and not has_zeros:
        findings.without_effect("zeros", "no row of one-hot columns has only zeros")
    of_zeros = "" if folded(spec.zeros or "") in ("unlabelled", "unlabeled") else spec.zeros or ""

    def label_of(row: list[str], place: str) -> str:
        cells = {table.header[i]: row[i] for i in roles.labels}
        if not roles.one_hot:
            return "".join(cells.values())
        others = {heading: cell for heading, cell in cells.items() if bit(cell) != 0}
        marks = [heading for heading, cell in others.items() if cell]
        if len(marks) == 1 and bit(cells[marks[0]]) == 1:
            return marks[0]
        if others and any(cells.values()):
            findings.problem(
                f"Rows that are not one-hot need mending. {NAME_THEM}", f"{place}: {others}"
            )
        return "" if others and zero == 0 else of_zeros

    return label_of


def _ask_about_side_folders(entries: list[Entry], findings: Findings) -> None:
    paths = {(entry.name.rpartition("/")[0], entry.label) for entry in entries}
    folders = {part for path, label in paths for part in path.split("/") if part != label}
    is_asked = any(NO_SPLIT.keys() <= answers.keys() for answers in findings.questions.values())
    if {TRAIN, TEST} <= set(map(side_mentioned, folders)) and not is_asked:
        findings.ask(
            f"The images lie in folders for training and test. Is that the split? {SAY_THE_SPLIT}",
            NO_SPLIT,
        )


def _matcher(container: Container, table: Path | None) -> Callable[[str], list[str]]:
    """Find the files that a cell may mean: by path or by name, with or without the extension."""
    files: defaultdict[str, list[str]] = defaultdict(list)
    for name in container.names:
        path = folded(name)
        for key in {path, posixpath.splitext(path)[0]}:
            files[key].append(name)
            if "/" in key:
                files[posixpath.basename(key)].append(name)
    starts = [container.path, container.path.parent, *([table.parent] if table else [])]

    @cache
    def prefixes(folder: str) -> list[str]:
        """What the store may call a folder that the table reaches by another way."""
        reals = (Path(realpath(start / folder)) for start in starts if "\0" not in folder)
        found = [container.folders[real] for real in reals if real in container.folders]
        roots = (folded(f"{each}/") for each in (container.path, container.path.name))
        return found + [folded(f"{folder}/").removeprefix(root) for root in roots]

    def matches(cell: str) -> list[str]:
        typed = posixpath.normpath(cell.replace("\\", "/"))
        folder, file = posixpath.split(typed)
        ways = [typed, *(prefix + file for prefix in prefixes(folder))] if folder else [typed]
        way = next((way for way in ways if folded(way) in files), None)
        names = files[folded(way)] if way else []
        return [way] if way in names else names

    return matches
