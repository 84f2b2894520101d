"""Checks each row of a table, and makes one entry for each image that the rows name."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.listing import Entry
from fedrepro.data.image_files.multi_label import LABEL_JOINER, ask_about_multi_labels
from fedrepro.data.image_files.sides import side_named
from fedrepro.data.image_files.tables.csv_table import CsvTable
from fedrepro.data.image_files.tables.file_column import ImageTable
from fedrepro.data.image_files.tables.joining import LISTED_TWICE, WRONG_LENGTH
from fedrepro.data.image_files.tables.label_columns import LabelColumns
from fedrepro.data.image_files.tables.one_hot import OneHotLabels
from fedrepro.data.image_files.tables.roles import ColumnRoles
from fedrepro.data.names import sorted_names
from fedrepro.data.spec import DataSpec
from fedrepro.errors import few_of

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")


class ImageRow(NamedTuple):
    """This is a row that names exactly one image, with the entry that it gives."""

    line: int
    cells: list[str]
    entry: Entry


RowsByImage = dict[str, list[ImageRow]]


def rows_by_image(
    images: ImageTable, roles: ColumnRoles, spec: DataSpec, findings: Findings
) -> RowsByImage:
    """Return the rows that name each image, and record what is wrong with any row."""
    table = images.table
    last_column = roles.last_column
    label_at = _label_reader(table, roles.labels, spec, findings)
    rows = defaultdict(list)
    for line, cells in table.rows.items():
        location = table.location(line)
        if len(cells) <= last_column or table.is_too_long(cells):
            findings.add_problem(WRONG_LENGTH, location)
            continue

        label = label_at(line)
        group = _optional_cell(cells, roles.group)
        site = _optional_cell(cells, roles.site)
        split = _optional_cell(cells, roles.split)
        side = side_named(split)
        if CONTROL_CHARACTER.search(cells[roles.file] + label + group + site):
            findings.add_problem(
                "Names with a line break or a control character. Remove it", location
            )
        if roles.split is not None and not side:
            findings.add_problem(
                "The split must be `train`, `val` or `test`", f"{location}: '{split}'"
            )

        files = images.files_by_line[line]
        if len(files) == 1:
            entry = Entry(files[0], label, side, group, site)
            rows[entry.name].append(ImageRow(line, cells, entry))
        elif files:
            findings.add_problem(
                "Rows that fit several files. Give the whole path", f"{location}: {files}"
            )
        elif spec.missing_images == "skip":
            findings.leave_rows_out("rows whose image is not in the folder")
        else:
            findings.add_problem(
                "Images that are not in the folder. Add them, or set `missing_images: skip`",
                f"{location}: '{cells[roles.file]}'",
            )
    return rows


def _optional_cell(cells: list[str], column: int | None) -> str:
    return "" if column is None else cells[column]


def _label_reader(
    table: CsvTable, labels: LabelColumns, spec: DataSpec, findings: Findings
) -> Callable[[int], str]:
    """Return a function that gives the label of the row on a line."""
    if labels.are_one_hot:
        one_hot = OneHotLabels(table, labels.columns, spec, findings)
        one_hot.ask_about_rows_of_zeros()
        return one_hot.label_at
    if spec.zeros:
        findings.add_needless_setting("zeros", "the table has no one-hot columns")
    column = labels.columns[0] if labels.columns else None
    return lambda line: _optional_cell(table.rows[line], column)


def one_entry_per_image(images: RowsByImage, spec: DataSpec, findings: Findings) -> list[Entry]:
    """Return each image's entry. An image may have several rows only to give it several labels."""
    entries = []
    multi_label_cases = []
    for name, rows in images.items():
        entry = rows[0].entry
        if len(rows) > 1:
            lines = [row.line for row in rows]
            case = f"{name}: lines {lines}"
            labels = sorted_names(row.entry.label for row in rows)
            without_labels = {row.entry._replace(label="") for row in rows}
            differ_only_in_label = len(labels) > 1 and len(without_labels) == 1
            if not differ_only_in_label:
                findings.add_problem(LISTED_TWICE, case)
            elif spec.multi_label:
                entry = entry._replace(label=LABEL_JOINER.join(labels))
            else:
                multi_label_cases.append(case)
        entries.append(entry)
    if multi_label_cases:
        cases = few_of(multi_label_cases, 20)
        ask_about_multi_labels(f"Some images are listed with several labels ({cases})", findings)
    return entries
