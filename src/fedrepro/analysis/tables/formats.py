"""A table of text, and its rendering in each format."""

import textwrap
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from fedrepro.analysis.text import for_latex, for_markdown, for_spreadsheet

LINE, PAGE = 120, 50  # a LaTeX page in small print: characters to a line, and lines of cells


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


def as_text(table: Table) -> str:
    """For a terminal: the title and cells, with narrow headings."""
    header = [textwrap.fill(name, 13) for name in table.header]
    return f"{table.title}\n{_grid(pd.DataFrame(table.rows, columns=header), table, 'simple')}"


def as_latex(table: Table) -> str:
    """Floats that need only the booktabs package. A table too long for a page goes on in more."""
    widths = [max(map(len, column)) for column in zip(*table.rows, strict=True)]
    # Long columns wrap, and share the line that the others leave in proportion to their length.
    long = {i: width**0.5 for i, width in enumerate(widths) if width > 28}
    room = max(LINE - sum(width + 3 for i, width in enumerate(widths) if i not in long), 40)
    wrapped = {i: room * weight / sum(long.values()) - 3 for i, weight in long.items()}
    pages: list[list[list[str]]] = []
    used = PAGE
    for row in table.rows:
        height = max(
            (1 + int(1.2 * len(row[i]) / width) for i, width in wrapped.items()), default=1
        )
        if (used := used + height) > PAGE:
            pages.append([])
            used = height
        pages[-1].append(row)

    columns = "".join(
        f"p{{{wrapped[i] / LINE:.2f}\\linewidth}}" if i in wrapped else alignment[0]
        for i, alignment in enumerate(table.alignments)
    )
    header = [
        rf"\shortstack[{alignment[0]}]{{"
        + r"\\".join(
            rf"\strut {for_latex(line)}" for line in textwrap.wrap(name, 10, break_long_words=False)
        )
        + "}"
        for name, alignment in zip(table.header, table.alignments, strict=True)
    ]
    size = r"\scriptsize" if wrapped or sum(max(width, 10) for width in widths) > 70 else r"\small"
    lines = []
    for rows in pages:
        caption = rf"\caption{{{for_latex(table.title)}}}\label{{tab:{table.name}}}"
        lines += [
            r"\begin{table}",
            caption if rows is pages[0] else r"\centerline{\tablename~\thetable, continued}",
            rf"\smallskip\centering{size}\setlength{{\tabcolsep}}{{3pt}}",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            " & ".join(header) + r" \\",
            r"\midrule",
            *(" & ".join(map(for_latex, row)) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    notes = rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {for_latex(table.notes)}}}"
    return "\n".join([*lines[:-1], notes, lines[-1], ""])


def _grid(cells: pd.DataFrame, table: Table, style: str) -> str:
    return cells.to_markdown(
        index=False, tablefmt=style, colalign=table.alignments, disable_numparse=True
    )


FORMATS = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
