"""A table of text, and its rendering in each format."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, takewhile, zip_longest
from math import inf, isnan
from typing import Any

import pandas as pd

from fedrepro.analysis.text import for_latex, for_markdown, for_spreadsheet, sentences

NOTE, ADAPTED = "Note", "Made for another scenario of labels."
GLOBAL_MODEL = "(global model)"
NOT_PERSONAL = "This is its global model, and not its clients' personal ones."
PAGE_LINES, PAGE_WIDTH = 40, 128
FLOATS = {
    54: ("table", "small"),
    59: ("table", "scriptsize"),
    112: ("table*", "small"),
    inf: ("table*", "scriptsize"),
}
"""The environment and the size for a table of up to so many characters. `table*` spans columns."""


@dataclass(frozen=True)
class Mark:
    """What a table must say of a method, and its label does not."""

    overrides: str = ""
    """The study's settings that it changes, such as `rounds=60`."""
    adapted: bool = False
    hides_personal_models: bool = False
    """Whether the table scores the global model, though the method's clients have their own."""

    def beside(self, label: str) -> str:
        overrides = f"({self.overrides})" if self.overrides else ""
        model = GLOBAL_MODEL if self.hides_personal_models else ""
        return sentences(label, overrides, model, "†" if self.adapted else "")

    @property
    def note(self) -> str:
        overrides = f"With {self.overrides}." if self.overrides else ""
        model = NOT_PERSONAL if self.hides_personal_models else ""
        return sentences(overrides, model, ADAPTED if self.adapted else "")


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    caveat: str
    """What concerns every row."""
    legend: str
    """How to read the cells."""
    text_columns: Collection[int] = (0,)
    """The columns that hold words. The rest hold numbers, and are set to the right."""
    bold: Collection[tuple[int, int]] = ()
    """The row and column of each best cell."""
    numbers: pd.DataFrame | None = None
    """What the CSV file has in place of the cells, if programs are to read it."""
    marks: Mapping[str, Mark] = field(default_factory=dict)
    """The mark of each label in the first column."""
    has_daggers: bool = False
    """Whether some of the other cells have a dagger."""
    is_noted: bool = False
    """Whether the last column has notes, each of which concerns its own row."""
    reminder: str = ""
    """The one thing that must be said even in a terminal, which has no room for the legend."""
    name: str = ""
    """That of its files, which its declaration gives it."""

    def mark(self, label: str) -> Mark:
        return self.marks.get(label, Mark())

    @property
    def shown(self) -> list[list[str]]:
        """The rows for people. Programs need the labels as they are."""
        return [[self.mark(label).beside(label), *cells] for label, *cells in self.rows]

    def noted(self, notes: Sequence[str]) -> "Table":
        """With a note beside each row that has one."""
        if not any(notes):
            return self
        rows = [[*row, note] for row, note in zip(self.rows, notes, strict=True)]
        words = [*self.text_columns, len(self.header)]
        return replace(
            self, header=[*self.header, NOTE], rows=rows, text_columns=words, is_noted=True
        )

    @property
    def notes(self) -> str:
        has_daggers = self.has_daggers or any(self.mark(row[0]).adapted for row in self.rows)
        return sentences(self.caveat, self.legend, f"† {ADAPTED}" if has_daggers else "")

    @property
    def alignments(self) -> list[str]:
        return ["left" if i in self.text_columns else "right" for i in range(len(self.header))]


def as_csv(table: Table) -> str:
    header, rows = table.header, list[list[Any]](table.rows)
    if table.numbers is not None:
        header, rows = list(table.numbers.columns), table.numbers.astype(object).to_numpy().tolist()
    # Notes are a column, which keeps the file rectangular.
    own = [table.mark(row[0]).note for row in rows]
    if table.is_noted:
        header, own, rows = header[:-1], [row[-1] for row in rows], [row[:-1] for row in rows]
    cells = pd.DataFrame([header, *rows], dtype=object)
    if any(notes := [sentences(table.caveat, each) for each in own]):
        cells[NOTE] = [NOTE, *notes]
    body = cells.map(_csv_cell).to_csv(index=False, header=False, lineterminator="\n")
    return "\N{BYTE ORDER MARK}" + body  # Without it, spreadsheets garble ± and accents.


def _csv_cell(cell: str | float) -> str:
    return for_spreadsheet(cell) if isinstance(cell, str) else "" if isnan(cell) else f"{cell:z.9g}"


def as_markdown(table: Table) -> str:
    rows = [[for_markdown(cell) for cell in row] for row in table.shown]
    for row, column in table.bold:
        rows[row][column] = f"**{rows[row][column]}**"
    grid = _grid(pd.DataFrame(rows, columns=list(map(for_markdown, table.header))), table, "pipe")
    return f"### {for_markdown(table.title)}\n\n{grid}\n\n{for_markdown(table.notes)}\n"


def as_plain_text(table: Table) -> str:
    """For a terminal: the title and cells, with narrow headings."""
    header = [textwrap.fill(name, 13, break_long_words=False) for name in table.header]
    grid = _grid(pd.DataFrame(table.shown, columns=header), table, "simple")
    return f"{table.title}\n{grid}\n{table.reminder}".rstrip()


def as_latex(table: Table) -> str:
    """Floats that need only the booktabs package. A table too large for a page goes on in more."""
    widths = [
        max([_width(name, 10), *(_width(cell, 22) for cell in cells)]) + 2
        for name, *cells in zip(table.header, *table.shown, strict=True)
    ]
    float_, size = next(each for most, each in FLOATS.items() if sum(widths) <= most)
    caption = rf"\caption{{{for_latex(table.title)}}}\label{{tab:{table.name}}}"
    notes = rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {for_latex(table.notes)}}}"
    lines = list[str]()
    for columns in _column_groups(table, widths):
        for page in _pages(table, columns):
            lines += [
                rf"\begin{{{float_}}}",
                r"\centerline{\tablename~\thetable, continued}" if lines else caption,
                rf"\smallskip\centering\{size}\setlength{{\tabcolsep}}{{4pt}}",
                rf"\begin{{tabular}}{{{''.join(table.alignments[i][0] for i in columns)}}}",
                r"\toprule",
                *_wrapped([table.header[i] for i in columns], 10),
                r"\midrule",
                *page,
                r"\bottomrule",
                r"\end{tabular}",
                rf"\end{{{float_}}}",
            ]
    return "\n".join([*lines[:-1], notes, lines[-1], ""])


def _column_groups(table: Table, widths: list[int]) -> list[list[int]]:
    """Each fits a page's width, and starts with the columns that name the rows."""
    names = list(takewhile(table.text_columns.__contains__, range(min(len(widths), 2))))
    groups = [[*names]]
    for column in range(len(names), len(widths)):
        if groups[-1] != names and sum(widths[i] for i in (*groups[-1], column)) > PAGE_WIDTH:
            groups.append([*names])
        groups[-1].append(column)
    return groups


def _pages(table: Table, columns: list[int]) -> list[list[str]]:
    rows = [
        _wrapped([cells[i] for i in columns], 22, [(row, i) in table.bold for i in columns])
        for row, cells in enumerate(table.shown)
    ]
    gap = [r"\addlinespace"] if any(len(row) > 1 for row in rows) else []
    pages: list[list[str]] = [[]]
    for row in rows:
        if pages[-1] and len(pages[-1]) + len(row) > PAGE_LINES:
            pages.append([])
        pages[-1] += row + gap
    return pages


def _lines(cell: str, width: int) -> list[str]:
    return textwrap.wrap(cell, width, break_long_words=False)


def _width(cell: str, width: int) -> int:
    return max(map(len, _lines(cell, width)), default=0)


def _wrapped(cells: list[str], width: int, bold: Sequence[bool] = ()) -> list[str]:
    """One row as lines of a LaTeX tabular, whose plain columns do not wrap by themselves."""
    wrapped = [[for_latex(line) for line in _lines(cell, width)] for cell in cells]
    for column in compress(range(len(cells)), bold):
        wrapped[column] = [rf"\textbf{{{line}}}" for line in wrapped[column]]
    return [" & ".join(line) + r" \\" for line in zip_longest(*wrapped, fillvalue="")]


def _grid(cells: pd.DataFrame, table: Table, style: str) -> str:
    return cells.to_markdown(
        index=False, tablefmt=style, colalign=table.rows and table.alignments, disable_numparse=True
    )


FORMATS = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
