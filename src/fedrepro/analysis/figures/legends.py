"""Puts a legend below a figure, where it hides no data and takes under a third of the height."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from fedrepro.analysis.figures.canvas import PAGE_WIDTH
from fedrepro.analysis.figures.labels import shortened, width_of, without_shared
from fedrepro.analysis.figures.looks import Look
from fedrepro.analysis.study_results import VariantResults

MOST_OF_HEIGHT = 0.3
MOST_OF_WIDTH = 0.96
TALLEST_IN_A_COLUMN = 1.3  # inches. With a taller legend, the figure spans the page.
LABEL_WIDTH = 185  # points, so that a page's width holds two labels
TITLE_WIDTH = 220  # points, so that a column holds it
LINE_HANDLE = 3.8  # font sizes, which shows any dashes on both sides of the marker
MOST_COLUMNS = 8
POINTS_PER_INCH = 72


class Series(NamedTuple):
    """A series is a method, a swept value or a class that a figure draws in a look of its own."""

    name: str
    look: Look
    remark: str = ""
    """The remark follows the name in brackets, and is never shortened."""
    has_line: bool = True

    @property
    def handle(self) -> Line2D:
        stroke = self.look.stroke if self.has_line else {"linestyle": ""}
        return Line2D([], [], linewidth=1.1, **stroke, **self.look.marker)

    @property
    def suffix(self) -> str:
        return f" ({self.remark})" if self.remark else ""


class LegendEntry(NamedTuple):
    """An entry of a legend is a sample of what is drawn, and the words that explain it."""

    handle: Artist
    label: str


def variant_series(name: str, variant: VariantResults, look: Look) -> Series:
    """Return a series whose remark counts the variant's unfinished runs."""
    return Series(name, look, remark=unfinished_runs([variant]))


def unfinished_runs(variants: Collection[VariantResults]) -> str:
    """Count the variants' unfinished runs, as in `1 diverged, 2 pending`."""
    counts = []
    for status in ("diverged", "failed", "pending"):
        count = sum(len(variant.seeds(status)) for variant in variants)
        if count:
            counts.append(f"{count} {status}")
    return ", ".join(counts)


def add_legend(
    figure: Figure, series: Sequence[Series], extras: Sequence[LegendEntry] = (), title: str = ""
) -> None:
    """Add a legend below the figure, which grows to hold it.

    The extras explain what is no series. They are in our own words, and so are not shortened.
    A title says what the series' names are, such as a sweep's settings. Without one, what all the
    names share becomes the title.
    """
    if not series and not extras:
        return
    names = [item.name for item in series]
    if not title:
        names, title = without_shared(names)
    [title] = shortened([title], [TITLE_WIDTH])
    entries = [*entries_of(series, names), *extras]
    has_lines = any(item.has_line for item in series)
    handle_length = LINE_HANDLE if has_lines else rcParams["legend.handlelength"]

    legend = draw_below(figure, entries, title, handle_length)
    if inches_high(legend) > TALLEST_IN_A_COLUMN and figure.get_figwidth() < PAGE_WIDTH:
        legend.remove()
        figure.set_figwidth(PAGE_WIDTH)
        legend = draw_below(figure, entries, title, handle_length)
    height = inches_high(legend)
    figure.set_figheight(max(figure.get_figheight() + height, height / MOST_OF_HEIGHT))


def entries_of(series: Sequence[Series], names: list[str]) -> list[LegendEntry]:
    """Return an entry for each series, whose name is shortened to leave room for its remark."""
    widths = [LABEL_WIDTH - width_of(item.suffix) for item in series]
    entries = []
    for item, name in zip(series, shortened(names, widths), strict=True):
        entries.append(LegendEntry(item.handle, name + item.suffix))
    return entries


def draw_below(
    figure: Figure, entries: list[LegendEntry], title: str, handle_length: float
) -> Legend:
    handles = [entry.handle for entry in entries]
    labels = [entry.label for entry in entries]
    available_width = MOST_OF_WIDTH * POINTS_PER_INCH * figure.get_figwidth()
    return figure.legend(
        handles,
        labels,
        title=title,
        ncols=most_columns(labels, handle_length, available_width),
        handlelength=handle_length,
        loc="outside lower center",
    )


def most_columns(labels: list[str], handle_length: float, available_width: float) -> int:
    """Return the most columns of these labels that fit in so many points."""
    gaps = rcParams["legend.handletextpad"] + rcParams["legend.columnspacing"]
    beside_label = (handle_length + gaps) * rcParams["legend.fontsize"]
    widths = [beside_label + width_of(label) for label in labels]
    for count in range(min(len(labels), MOST_COLUMNS), 1, -1):
        column_widths = [column.max() for column in np.array_split(widths, count)]
        if sum(column_widths) <= available_width:
            return count
    return 1


def inches_high(legend: Legend) -> float:
    return float(legend.get_window_extent().height / legend.figure.dpi)
