"""A table of text, and its rendering in each format."""

import textwrap
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from fedrepro.analysis.text import for_latex, for_markdown, for_spreadsheet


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
    """A float that needs only the booktabs package."""
    widths = [max(map(len, column)) for column in zip(*table.rows, strict=True)]
    total = max(sum(widths), 80)
    columns = [
        rf"p{{{max(0.7 * width / total, 0.11):.2f}\linewidth}}" if width > 28 else alignment[0]
        for width, alignment in zip(widths, table.alignments, strict=True)
    ]
    header = [
        rf"\shortstack[{alignment[0]}]{{"
        + r"\\".join(rf"\strut {for_latex(line)}" for line in textwrap.wrap(name, 13))
        + "}"
        for name, alignment in zip(table.header, table.alignments, strict=True)
    ]
    crowded = len(columns) > 6 or total > 80
    lines = [
        r"\begin{table}",
        rf"\caption{{{for_latex(table.title)}}}",
        rf"\label{{tab:{table.name}}}",
        r"\centering" + (r"\scriptsize" if crowded else r"\small") + r"\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{{''.join(columns)}}}",
        r"\toprule",
        " & ".join(header) + r" \\",
        r"\midrule",
        *(" & ".join(map(for_latex, row)) + r" \\" for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {for_latex(table.notes)}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _grid(cells: pd.DataFrame, table: Table, style: str) -> str:
    return cells.to_markdown(
        index=False, tablefmt=style, colalign=table.alignments, disable_numparse=True
    )


FORMATS = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
