"""Writes a table as CSV, as Markdown or for a terminal, and lists the formats of its files."""

import textwrap
from math import isnan
from typing import Any

import pandas as pd

from fedrepro.analysis.tables.latex import as_latex
from fedrepro.analysis.tables.table import NOTE_HEADING, Table
from fedrepro.analysis.text import for_markdown, for_spreadsheet, sentences

TERMINAL_HEADING_WIDTH = 13


def as_csv(table: Table) -> str:
    """Return the table for programs. Its notes are a column, which keeps the file rectangular."""
    header, *rows = csv_lines(table)
    cells = pd.DataFrame([header, *rows], dtype=object)
    if table.has_note_column:
        row_notes = [row[-1] for row in rows]
        cells = cells.iloc[:, :-1].copy()
    else:
        row_notes = [table.mark(row[0]).note for row in rows]
    notes = [sentences(table.caveat, note) for note in row_notes]
    if any(notes):
        cells[NOTE_HEADING] = [NOTE_HEADING, *notes]
    body = cells.map(csv_cell).to_csv(index=False, header=False, lineterminator="\n")
    return "\N{BYTE ORDER MARK}" + body  # Without it, spreadsheets garble ± and accents.


def csv_lines(table: Table) -> list[list[Any]]:
    """Return the header and the rows of the table's numbers, or else those of its text."""
    if table.numbers is None:
        return [table.header, *table.rows]
    rows = table.numbers.astype(object).to_numpy().tolist()
    return [list(table.numbers.columns), *rows]


def csv_cell(cell: str | float) -> str:
    if isinstance(cell, str):
        return for_spreadsheet(cell)
    return "" if isnan(cell) else f"{cell:z.9g}"


def as_markdown(table: Table) -> str:
    header = markdown_cells(table.header)
    rows = [markdown_cells(row) for row in table.shown]
    for row, column in table.bold:
        rows[row][column] = f"**{rows[row][column]}**"
    grid = text_grid(header, rows, table.alignments, style="pipe")
    return f"### {for_markdown(table.title)}\n\n{grid}\n\n{for_markdown(table.notes)}\n"


def markdown_cells(cells: list[str]) -> list[str]:
    return [for_markdown(cell) for cell in cells]


def as_plain_text(table: Table) -> str:
    """Return the title, the cells and the reminder for a terminal, with narrow headings."""
    header = [
        textwrap.fill(heading, TERMINAL_HEADING_WIDTH, break_long_words=False)
        for heading in table.header
    ]
    grid = text_grid(header, table.shown, table.alignments, style="simple")
    return f"{table.title}\n{grid}\n{table.reminder}".rstrip()


def text_grid(header: list[str], rows: list[list[str]], alignments: list[str], style: str) -> str:
    """Line up the cells in one of tabulate's styles."""
    if not rows:
        alignments = []  # tabulate finds no columns to align
    cells = pd.DataFrame(rows, columns=header)
    return cells.to_markdown(
        index=False, tablefmt=style, colalign=alignments, disable_numparse=True
    )


FORMATS = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
