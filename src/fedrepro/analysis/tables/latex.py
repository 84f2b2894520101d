"""Writes a table as LaTeX floats that need only the booktabs package.

All widths here are in characters.
"""

import textwrap
from itertools import zip_longest
from math import inf
from typing import NamedTuple

from fedrepro.analysis.tables.table import Table
from fedrepro.analysis.text import for_latex

PAGE_LINES = 40
PAGE_WIDTH = 128
HEADING_WIDTH = 10
CELL_WIDTH = 22
COLUMN_GAP = 2
MOST_NAMING_COLUMNS = 2


class FloatStyle(NamedTuple):
    """A float's environment and font size suit tables up to some width."""

    max_width: float
    environment: str
    """A `table*` spans both columns of the page."""
    font_size: str


FLOAT_STYLES = [
    FloatStyle(54, "table", "small"),
    FloatStyle(59, "table", "scriptsize"),
    FloatStyle(112, "table*", "small"),
    FloatStyle(inf, "table*", "scriptsize"),
]


def as_latex(table: Table) -> str:
    """Return one float, or several if the table is too wide or too long for a page."""
    widths = column_widths(table)
    style = next(style for style in FLOAT_STYLES if sum(widths) <= style.max_width)
    tabulars = []
    for columns in columns_by_page(table, widths):
        for body in lines_by_page(table, columns):
            tabulars.append(tabular(table, columns, body))

    notes = rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {for_latex(table.notes)}}}"
    tabulars[-1].append(notes)
    caption = rf"\caption{{{for_latex(table.title)}}}\label{{tab:{table.name}}}"
    lines = []
    for content in tabulars:
        lines += [
            rf"\begin{{{style.environment}}}",
            caption,
            rf"\smallskip\centering\{style.font_size}\setlength{{\tabcolsep}}{{4pt}}",
            *content,
            rf"\end{{{style.environment}}}",
        ]
        caption = r"\centerline{\tablename~\thetable, continued}"
    return "\n".join(lines) + "\n"


def column_widths(table: Table) -> list[int]:
    """Return the width of each column's longest line, once its heading and cells are wrapped."""
    widths = []
    for heading, *cells in zip(table.header, *table.shown, strict=True):
        lines = wrap(heading, HEADING_WIDTH)
        for cell in cells:
            lines += wrap(cell, CELL_WIDTH)
        widths.append(max(map(len, lines), default=0) + COLUMN_GAP)
    return widths


def columns_by_page(table: Table, widths: list[int]) -> list[list[int]]:
    """Split the columns into groups that fit a page. Each repeats those that name the rows."""
    naming = naming_columns(table)
    pages = [list(naming)]
    for column in range(len(naming), len(widths)):
        used_width = sum(widths[earlier] for earlier in pages[-1])
        has_own_column = pages[-1] != naming
        if has_own_column and used_width + widths[column] > PAGE_WIDTH:
            pages.append(list(naming))
        pages[-1].append(column)
    return pages


def naming_columns(table: Table) -> list[int]:
    """Return the columns of words with which the table starts."""
    columns = []
    for column in range(min(len(table.header), MOST_NAMING_COLUMNS)):
        if column not in table.text_columns:
            break
        columns.append(column)
    return columns


def lines_by_page(table: Table, columns: list[int]) -> list[list[str]]:
    """Return the lines of these columns' rows, in groups that fit a page. No row is split."""
    rows = []
    for row, cells in enumerate(table.shown):
        wrapped_cells = [
            cell_lines(cells[column], CELL_WIDTH, is_bold=(row, column) in table.bold)
            for column in columns
        ]
        rows.append(row_lines(wrapped_cells))

    has_tall_rows = any(len(lines) > 1 for lines in rows)
    pages: list[list[str]] = [[]]
    for lines in rows:
        if pages[-1] and len(pages[-1]) + len(lines) > PAGE_LINES:
            pages.append([])
        pages[-1] += lines
        if has_tall_rows:
            pages[-1].append(r"\addlinespace")
    return pages


def tabular(table: Table, columns: list[int], body: list[str]) -> list[str]:
    """Return the lines of a tabular that has these columns' headings above `body`."""
    alignment_letters = "".join(table.alignment(column)[0] for column in columns)
    headings = [cell_lines(table.header[column], HEADING_WIDTH) for column in columns]
    return [
        rf"\begin{{tabular}}{{{alignment_letters}}}",
        r"\toprule",
        *row_lines(headings),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]


def row_lines(wrapped_cells: list[list[str]]) -> list[str]:
    """Set the lines of a row's cells side by side."""
    return [" & ".join(line) + r" \\" for line in zip_longest(*wrapped_cells, fillvalue="")]


def cell_lines(cell: str, width: int, is_bold: bool = False) -> list[str]:
    """Wrap and escape a cell. A tabular's plain columns do not wrap by themselves."""
    lines = [for_latex(line) for line in wrap(cell, width)]
    if is_bold:
        return [rf"\textbf{{{line}}}" for line in lines]
    return lines


def wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False)
