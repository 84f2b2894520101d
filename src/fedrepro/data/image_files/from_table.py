"""List the images that a table names, with their labels, groups, sites and split."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from fedrepro.data.image_files.ambiguities import JOINER, ask_about_several_labels
from fedrepro.data.image_files.columns import (
    NO_SPLIT,
    SAY_THE_SPLIT,
    Labels,
    Roles,
    bit,
    named_column,
    roles_of,
)
from fedrepro.data.image_files.containers import Container
from fedrepro.data.image_files.csv_table import CsvTable, folded
from fedrepro.data.image_files.file_column import Files, file_column
from fedrepro.data.image_files.findings import Answer, Findings
from fedrepro.data.image_files.listing import (
    TEST,
    TRAIN,
    Entry,
    Listing,
    in_order,
    side_mentioned,
    side_said,
)
from fedrepro.data.image_files.subfolders import folders_of, grouped
from fedrepro.data.spec import DataSpec
from fedrepro.errors import InputError, few_of

CONTROL = re.compile(r"[\x00-\x1f]")
NAME_THEM = "Class columns can be listed with `columns: {label: [A, B, ...]}`"
WRONG_LENGTH = "Rows with too few or too many cells. Check separators and quotes"
LISTED_TWICE = "Images listed more than once. Keep one row of each"

Images = dict[int, list[str]]
"""For each line of a table, the files that it may mean."""


class Row(NamedTuple):
    line: int
    cells: list[str]
    entry: Entry


def list_table(
    tables: list[CsvTable], container: Container, spec: DataSpec, findings: Findings
) -> Listing:
    """The first table lists the images, and any others add columns to it."""
    table, *further = tables
    files = Files(container, [path.parent for path in spec.table or ()])
    if "file" in spec.columns.model_fields_set:
        named_column(table, "file", spec.columns.file, findings)
    file, images = _images_in(table, files, spec, findings)
    for other in further:
        table = _joined(table, images, other, *_images_in(other, files, spec, findings), findings)
    roles = roles_of(table, file, spec.columns, findings)
    rows = _rows_by_image(table, file, images, roles, spec, findings)
    findings.pass_over("images that the table does not name", len(container.names) - len(rows))
    kept = {name: of_image for name, of_image in rows.items() if not container.ignores(name)}
    findings.leave_rows_out("images that `ignore` names", len(rows) - len(kept))
    entries = _one_entry_each(kept, spec, findings)
    if not entries and findings.is_clean:
        findings.problem("The table names no image that is in the folder", table.name)
    if spec.columns.split is not None and roles.at["split"] is None:
        _ask_about_side_folders(entries, findings)
    listing = Listing(
        entries,
        rows={name: of_image[0].cells for name, of_image in kept.items()},
        unused_columns={table.header[column]: column for column in roles.others},
        possible_labels=[table.header[column] for column in roles.labels.undecided],
    )
    if (group := roles.at["group"]) is not None and any(entry.group for entry in entries):
        listing = replace(listing, together=table.header[group])
    return _with_subfolders(listing, spec, findings) if spec.subfolders else listing


def _images_in(
    table: CsvTable, files: Files, spec: DataSpec, findings: Findings
) -> tuple[int, Images]:
    """Return a table's column of images, and the files that it names."""
    if not table.rows:
        raise InputError(f"{table.name} has only a header, and names no image.")
    column = file_column(table, spec.columns.file, files, findings)
    images = {}
    for line, names in zip(table.rows, files.meant_by(table.cells(column), findings), strict=True):
        images[line] = [name for name in names if not files.container.ignores(name)] or names[:1]
    return column, images


def _joined(
    table: CsvTable,
    images: Images,
    other: CsvTable,
    other_file: int,
    other_images: Images,
    findings: Findings,
) -> CsvTable:
    """Add the other table's columns to the rows of the same images."""
    added = []
    for column, heading in enumerate(other.header):
        if column != other_file and table.find(heading) is None:
            added.append(column)
        elif column != other_file:
            findings.pass_over("columns of a later table that an earlier one has too")
    cells: dict[tuple[str, ...], list[str]] = {}
    for line, row in other.rows.items():
        if len(row) < len(other.header) or any(row[len(other.header) :]):
            findings.problem(WRONG_LENGTH, other.place_of(line))
        elif names := tuple(other_images[line]):
            own = [row[column] for column in added]
            if cells.setdefault(names, own) != own:
                findings.problem(LISTED_TWICE, f"{names[0]}: {other.place_of(line)}")
    lacking = sum(tuple(names) not in cells for names in images.values() if names)
    findings.pass_over("images that a later table does not name", lacking)
    width, rows = len(table.header), dict(table.rows)
    for line, row in table.rows.items():
        if len(row) >= width:  # a short row stays short, and is refused as such
            more = cells.get(tuple(images[line]), [""] * len(added))
            rows[line] = row[:width] + more + row[width:]
    return CsvTable(table.name, table.header + [other.header[column] for column in added], rows)


def _rows_by_image(
    table: CsvTable, file: int, images: Images, roles: Roles, spec: DataSpec, findings: Findings
) -> dict[str, list[Row]]:
    optional = list(roles.at.values())
    last = max(column for column in (file, *optional, *roles.labels.columns) if column is not None)
    label_of = _labeller(table, roles.labels, spec, findings)
    rows = defaultdict(list)
    for line, cells in table.rows.items():
        place, names = table.place_of(line), images[line]
        if len(cells) <= last or any(cells[len(table.header) :]):
            findings.problem(WRONG_LENGTH, place)
            continue
        group, site, split = ("" if column is None else cells[column] for column in optional)
        label = label_of(cells, place)
        if CONTROL.search(cells[file] + label + group + site):
            findings.problem("Names with a line break or a control character. Remove it", place)
        if roles.at["split"] is not None and not side_said(split):
            findings.problem("The split must be `train`, `val` or `test`", f"{place}: '{split}'")
        if len(names) > 1:
            findings.problem(
                "Rows that fit several files. Give the whole path", f"{place}: {names}"
            )
        elif names:
            entry = Entry(names[0], label, side_said(split), group, site)
            rows[entry.name].append(Row(line, cells, entry))
        elif spec.missing_images == "skip":
            findings.leave_rows_out("rows whose image is not in the folder")
        else:
            findings.problem(
                "Images that are not in the folder. Add them, or set `missing_images: skip`",
                f"{place}: '{cells[file]}'",
            )
    return rows


def _one_entry_each(rows: dict[str, list[Row]], spec: DataSpec, findings: Findings) -> list[Entry]:
    """An image has several labels if it has a row for each. No other may be listed twice."""
    entries, with_several = [], []
    for name, of_image in rows.items():
        entry = of_image[0].entry
        if len(of_image) > 1:
            case = f"{name}: lines {[row.line for row in of_image]}"
            labels = in_order(row.entry.label for row in of_image)
            agree_otherwise = len({row.entry._replace(label="") for row in of_image}) == 1
            if len(labels) < 2 or not agree_otherwise:
                findings.problem(LISTED_TWICE, case)
            elif spec.multi_label:
                entry = entry._replace(label=JOINER.join(labels))
            else:
                with_several.append(case)
        entries.append(entry)
    if with_several:
        cases = few_of(with_several, 20)
        ask_about_several_labels(f"Some images are listed with several labels ({cases})", findings)
    return entries


def _with_subfolders(listing: Listing, spec: DataSpec, findings: Findings) -> Listing:
    if listing.together:
        reason = f"the groups are those of the column '{listing.together}'"
        findings.without_effect("subfolders", reason)
        return listing
    entries = grouped(listing.entries, folders_of(listing.entries), spec, findings)
    together = "subfolder" if spec.subfolders == "groups" else ""
    return replace(listing, entries=entries, together=together)


def _labeller(
    table: CsvTable, labels: Labels, spec: DataSpec, findings: Findings
) -> Callable[[list[str], str], str]:
    """Return what gives a row's class. In one-hot columns that is the heading above its 1."""
    if not labels.one_hot:
        if spec.zeros:
            findings.without_effect("zeros", "the table has no one-hot columns")
        return lambda row, _: "".join(row[column] for column in labels.columns)
    columns = [table.cells(column) for column in labels.columns]
    writes_zeros = any(bit(cell) == 0 for cells in columns for cell in cells)

    def is_zero(cell: str) -> bool:
        """Some tables leave a cell empty for 0. In the others, an empty cell is unknown."""
        return bit(cell) == 0 if writes_zeros else not cell

    has_zeros = any(all(map(is_zero, row)) for row in zip(*columns, strict=True))
    if has_zeros and spec.zeros is None:
        findings.ask(
            "Some rows have no 1 in any class's column. What does that mean?",
            Answer("zeros", "unlabelled", "no label"),
            Answer("zeros", "other", "one more class, of any name"),
        )
    if spec.zeros and not has_zeros:
        findings.without_effect("zeros", "no row of one-hot columns has only zeros")
    of_zeros = "" if folded(spec.zeros or "") in ("unlabelled", "unlabeled") else spec.zeros or ""

    def label_of(row: list[str], place: str) -> str:
        cells = {table.header[column]: row[column] for column in labels.columns}
        others = {heading: cell for heading, cell in cells.items() if not is_zero(cell)}
        if not others:
            return of_zeros
        marks = [heading for heading, cell in others.items() if cell]
        are_ones = all(bit(cells[mark]) == 1 for mark in marks)
        if marks and are_ones and (len(marks) == 1 or spec.multi_label):
            return JOINER.join(in_order(marks))
        if any(cells.values()):
            findings.problem(
                "Rows that are not one-hot. Mend them, or set `multi_label: skip` for those with "
                f"several 1s. {NAME_THEM}",
                f"{place}: {others}",
            )
        return ""

    return label_of


def _ask_about_side_folders(entries: list[Entry], findings: Findings) -> None:
    paths = {(entry.name.rpartition("/")[0], entry.label) for entry in entries}
    folders = {part for path, label in paths for part in path.split("/") if part != label}
    if {TRAIN, TEST} <= set(map(side_mentioned, folders)) and not findings.offers(NO_SPLIT):
        findings.ask(
            f"The images lie in folders for training and test. Is that the split? {SAY_THE_SPLIT}",
            NO_SPLIT,
        )
