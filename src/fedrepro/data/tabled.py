"""List the images that a table names, with their labels, groups, sites and split."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from fedrepro.data.listing import SIDES, Entry
from fedrepro.data.problems import Problems
from fedrepro.data.spec import Columns
from fedrepro.data.stores import Store
from fedrepro.data.table import Table, folded
from fedrepro.errors import suggestion

ROLES = ("file", "group", "site", "split")
CONTROL = re.compile(r"[\x00-\x1f]")
NAME_THEM = "Class columns can be listed with `columns: {label: [A, B, ...]}`"
BLANK_WORDS = {"na", "n/a", "#n/a", "nan", "null", "?"}


def list_table(
    table: Table, columns: Columns, store: Store, problems: Problems, *, skip_missing: bool
) -> list[Entry]:
    at = {role: _column(table, columns, role, problems) for role in ROLES}
    label_columns, one_hot = _label_columns(table, columns, set(at.values()), problems)
    needed = 1 + max(i for i in (*at.values(), *label_columns) if i is not None)
    matches = _matcher(store)
    lines: defaultdict[str, list[int]] = defaultdict(list)
    entries = []
    for line, row in table.rows.items():
        place = f"{table.name}, line {line}"
        if len(row) < needed or any(row[len(table.header) :]):
            problems.add("Rows with too few or too many cells. Check separators and quotes", place)
            continue
        file, group, site, split = ("" if i is None else row[i] for i in at.values())
        cells = {table.header[i]: row[i] for i in label_columns}
        label = _hot_class(cells, place, problems) if one_hot else "".join(cells.values())
        problems.add(
            "Cells that may stand for 'unknown'. Empty them, or use another name",
            *(f"{place}: {c}" for c in (label, group, site) if c.casefold() in BLANK_WORDS),
        )
        if CONTROL.search(file + label + group + site):
            problems.add("Names with a line break or a control character. Remove it", place)
        if at["split"] is not None and folded(split) not in SIDES:
            problems.add("The split must be `train` or `test`", f"{place}: '{split}'")

        names = matches(file)
        if len(names) > 1:
            problems.add("Rows that fit several files. Give the whole path", f"{place}: {names}")
        elif names:
            lines[names[0]].append(line)
            if len(lines[names[0]]) == 1:
                entries.append(Entry(names[0], label, SIDES.get(folded(split), ""), group, site))
        elif not skip_missing:
            problems.add(
                "Images that are not in the folder. Add them, or set `missing_images: skip`",
                f"{place}: '{file}'",
            )
    problems.add(
        "Images listed more than once. Keep one row of each",
        *(f"{name}: lines {numbers}" for name, numbers in lines.items() if len(numbers) > 1),
    )
    if not entries and not problems.cases:
        problems.add("The table names no image that is in the folder", table.name)
    return entries


def _column(table: Table, columns: Columns, role: str, problems: Problems) -> int | None:
    heading = getattr(columns, role)
    found = table.find(heading)
    if found is None and heading != role:
        _no_column(table, role, heading, problems)
    return found


def _no_column(table: Table, role: str, heading: str, problems: Problems) -> None:
    problems.add(
        f"Columns that {table.name} lacks. Name its own under `columns`",
        f"{role}: '{heading}'. {suggestion(heading, filter(None, table.header))}",
    )


def _label_columns(
    table: Table, columns: Columns, taken: set[int | None], problems: Problems
) -> tuple[list[int], bool]:
    """The columns that hold the labels, and whether they are one-hot."""
    if not isinstance(columns.label, str):
        found = {heading: table.find(heading) for heading in columns.label}
        for heading in (heading for heading, i in found.items() if i is None):
            _no_column(table, "label", heading, problems)
        return [i for i in found.values() if i is not None], True
    if (single := table.find(columns.label)) is not None:
        return [single], False
    others = {table.find(heading) for heading in table.header if heading} - taken
    classes = sorted(i for i in others if i is not None and _mostly_bits(table, i))
    if columns.label != "label" or len(classes) < 2:
        _no_column(table, "label", columns.label, problems)
        return [], False
    # A row with no 1 is unlabelled only if no column that is passed over could be its class.
    if any(1 not in (_bit(row[i]) for i in classes if i < len(row)) for row in table.rows.values()):
        problems.add(
            f"Some rows have no 1, and these columns may or may not be classes. {NAME_THEM}",
            *sorted(table.header[i] for i in others if i is not None and i not in classes),
        )
    return classes, True


def _bit(cell: str) -> int | None:
    """0 or 1, however a program spells it, or None for anything else."""
    number = {"true": "1", "false": "0"}.get(cell.lower(), cell.replace(",", "."))
    try:
        return {0.0: 0, 1.0: 1}.get(float(number))
    except ValueError:
        return None


def _mostly_bits(table: Table, column: int) -> bool:
    """Mostly, so that a class column with a typing slip is refused and not passed over."""
    cells = [row[column] for row in table.rows.values() if column < len(row) and row[column]]
    return sum(_bit(cell) is not None for cell in cells) > len(cells) / 2


def _hot_class(cells: dict[str, str], place: str, problems: Problems) -> str:
    """The heading above the row's 1. A row of zeros, or of empty cells, is unlabelled."""
    others = {heading: cell for heading, cell in cells.items() if _bit(cell) != 0}
    marks = [heading for heading, cell in others.items() if cell]
    if len(marks) == 1 and _bit(cells[marks[0]]) == 1:
        return marks[0]
    if others and any(cells.values()):
        problems.add(f"Rows that are not one-hot need mending. {NAME_THEM}", f"{place}: {others}")
    return ""


def _matcher(store: Store) -> Callable[[str], list[str]]:
    """Find the files that a cell may mean: by path or by name, with or without the extension."""
    files: defaultdict[str, list[str]] = defaultdict(list)
    for name in store.names():
        path = PurePosixPath(folded(name))
        for key in {str(path), str(path.with_suffix("")), path.name, path.stem}:
            files[key].append(name)
    prefixes = [folded(f"{folder.as_posix()}/") for folder in (store.path, Path(store.path.name))]

    def matches(cell: str) -> list[str]:
        typed = PurePosixPath(cell.replace("\\", "/")).as_posix()
        key = folded(typed)
        keys = (key, *(key.removeprefix(prefix) for prefix in prefixes))
        names = next((files[key] for key in keys if key in files), [])
        return [typed] if typed in names else names

    return matches
