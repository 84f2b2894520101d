"""List the images that a table names, with their labels, groups, sites and split."""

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
BITS = dict.fromkeys(["1", "1.0", "1,0", "true"], True) | dict.fromkeys(
    ["", "0", "0.0", "0,0", "false"], False
)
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
        labels = [row[i] for i in label_columns]
        if one_hot:
            labels = [table.header[i] for i in label_columns if BITS.get(folded(row[i]))]
        if len(labels) > 1:
            problems.add("Rows with several classes. An image has one", f"{place}: {labels}")
        label = labels[0] if labels else ""
        problems.add(
            "Cells that may stand for 'unknown'. Empty them, or use another name",
            *(f"{place}: {c}" for c in (label, group, site) if c.casefold() in BLANK_WORDS),
        )
        if "\n" in file + label + group + site:
            problems.add("Names with a line break. Check the quotes", place)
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

    def oddity(i: int) -> str:
        cells = ((line, row[i]) for line, row in table.rows.items() if i < len(row))
        odd = (f"line {line} has '{cell}'" for line, cell in cells if folded(cell) not in BITS)
        return next(odd, "")

    if not isinstance(columns.label, str):
        found = {heading: table.find(heading) for heading in columns.label}
        for heading in (heading for heading, i in found.items() if i is None):
            _no_column(table, "label", heading, problems)
        classes = [i for i in found.values() if i is not None]
    elif (single := table.find(columns.label)) is not None:
        return [single], False
    else:
        classes = [i for i, heading in enumerate(table.header) if heading and i not in taken]
        if columns.label != "label" or sum(not oddity(i) for i in classes) < 2:
            _no_column(table, "label", columns.label, problems)
            return [], False
    problems.add(
        "One-hot columns hold only 0 and 1. Mend these, or name the labels with "
        "`columns: {label: NAME}` or `columns: {label: [CLASS, CLASS, ...]}`",
        *(f"'{table.header[i]}': {odd}" for i in classes if (odd := oddity(i))),
    )
    return classes, True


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
