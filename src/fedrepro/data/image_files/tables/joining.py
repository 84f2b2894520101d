"""Adds the columns of a later table to the rows of the first that name the same images."""

from dataclasses import replace

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.tables.csv_table import CsvTable
from fedrepro.data.image_files.tables.file_column import ImageTable

WRONG_LENGTH = "Rows with too few or too many cells. Check separators and quotes"
LISTED_TWICE = "Images listed more than once. Keep one row of each"


def joined(first: ImageTable, later: ImageTable, findings: Findings) -> ImageTable:
    """Return the first table, with those columns of the later one that it lacks."""
    table = first.table
    new_columns = _new_columns(table, later, findings)
    cells_by_files = _cells_by_files(later, new_columns, findings)

    width = len(table.header)
    rows = dict(table.rows)
    for line, row in table.rows.items():
        files = tuple(first.files_by_line[line])
        if files and files not in cells_by_files:
            findings.pass_over("images that a later table does not name")
        if len(row) >= width:  # a short row stays short, and is refused as such
            new_cells = cells_by_files.get(files, [""] * len(new_columns))
            rows[line] = row[:width] + new_cells + row[width:]
    header = table.header + later.table.headings(new_columns)
    return replace(first, table=CsvTable(table.name, header, rows))


def _new_columns(first: CsvTable, later: ImageTable, findings: Findings) -> list[int]:
    """Return the columns of the later table whose headings the first lacks."""
    columns = []
    for column, heading in enumerate(later.table.header):
        if column == later.file_column:
            continue
        if first.find_column(heading) is None:
            columns.append(column)
        else:
            findings.pass_over("columns of a later table that an earlier one has too")
    return columns


def _cells_by_files(
    later: ImageTable, columns: list[int], findings: Findings
) -> dict[tuple[str, ...], list[str]]:
    """Return each row's cells in these columns, by the files that the row may mean."""
    table = later.table
    cells_by_files: dict[tuple[str, ...], list[str]] = {}
    for line, row in table.rows.items():
        files = tuple(later.files_by_line[line])
        if len(row) < len(table.header) or table.is_too_long(row):
            findings.add_problem(WRONG_LENGTH, table.location(line))
        elif files:
            cells = [row[column] for column in columns]
            if files not in cells_by_files:
                cells_by_files[files] = cells
            elif cells_by_files[files] != cells:
                findings.add_problem(LISTED_TWICE, f"{files[0]}: {table.location(line)}")
    return cells_by_files
