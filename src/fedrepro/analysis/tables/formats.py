"""A table of text, and its rendering in each format."""

import textwrap
from collections.abc import Collection
from dataclasses import dataclass
from itertools import zip_longest

import pandas as pd

from fedrepro.analysis.text import for_latex, for_markdown, for_spreadsheet

LINES_PER_PAGE = 45


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    header: list[str]
    rows: list[list[str]]
    caveat: str
    """The folder's note, and how the studies differ from the paper's."""
    legend: str
    """How to read the cells."""
    text_columns: Collection[int] = (0,)
    """The columns that hold words. The rest hold numbers, and are set to the right."""

    @property
    def notes(self) -> str:
        return f"{self.caveat} {self.legend}".strip()

    @property
    def alignments(self) -> list[str]:
        return ["left" if i in self.text_columns else "right" for i in range(len(self.header))]


def as_csv(table: Table) -> str:
    # The caveat is a column, which keeps the file rectangular.
    header, caveat = (["Note"], [table.caveat]) if table.caveat else ([], [])
    cells = pd.DataFrame([table.header + header, *(row + caveat for row in table.rows)])
    body = cells.map(for_spreadsheet).to_csv(index=False, header=False, lineterminator="\n")
    return "\N{BYTE ORDER MARK}" + body  # Without it, spreadsheets garble ± and accents.


def as_markdown(table: Table) -> str:
    cells = pd.DataFrame(table.rows, columns=[for_markdown(name) for name in table.header])
    grid = _grid(cells.map(for_markdown), table, "pipe")
    return f"### {for_markdown(table.title)}\n\n{grid}\n\n{for_markdown(table.notes)}\n"


def as_plain_text(table: Table) -> str:
    """For a terminal: the title and cells, with narrow headings."""
    header = [textwrap.fill(name, 13) for name in table.header]
    return f"{table.title}\n{_grid(pd.DataFrame(table.rows, columns=header), table, 'simple')}"


def as_latex(table: Table) -> str:
    """Floats that need only the booktabs package. A table too long for a page goes on in more."""
    rows = [_wrapped(row, 22) for row in table.rows]
    gap = [r"\addlinespace"] if any(len(row) > 1 for row in rows) else []
    pages: list[list[str]] = [[]]
    for row in rows:
        if pages[-1] and len(pages[-1]) + len(row) > LINES_PER_PAGE:
            pages.append([])
        pages[-1] += row + gap
    width = sum(min(max(map(len, column)), 22) + 6 for column in zip(*table.rows, strict=True))
    size = r"\small" if width < 90 else r"\scriptsize\setlength{\tabcolsep}{3pt}"
    caption = rf"\caption{{{for_latex(table.title)}}}\label{{tab:{table.name}}}"
    notes = rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {for_latex(table.notes)}}}"
    lines = []
    for page in pages:
        lines += [
            r"\begin{table}",
            caption if page is pages[0] else r"\centerline{\tablename~\thetable, continued}",
            rf"\smallskip\centering{size}",
            rf"\begin{{tabular}}{{{''.join(side[0] for side in table.alignments)}}}",
            r"\toprule",
            *_wrapped(table.header, 10),
            r"\midrule",
            *page,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join([*lines[:-1], notes, lines[-1], ""])


def _wrapped(cells: list[str], width: int) -> list[str]:
    """One row as lines of a LaTeX tabular, whose plain columns do not wrap by themselves."""
    wrapped = [textwrap.wrap(cell, width, break_long_words=False) for cell in cells]
    lines = zip_longest(*wrapped, fillvalue="")
    return [" & ".join(map(for_latex, line)) + r" \\" for line in lines]


def _grid(cells: pd.DataFrame, table: Table, style: str) -> str:
    return cells.to_markdown(
        index=False, tablefmt=style, colalign=table.alignments, disable_numparse=True
    )


FORMATS = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
