"""A figure's legend. It lies below, where it hides no data, and takes less than a third."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from fedrepro.analysis.figures.canvas import PAGE
from fedrepro.analysis.figures.labels import shortened, width_of, without_shared
from fedrepro.analysis.figures.looks import Look
from fedrepro.analysis.studies import VariantResults

MOST_OF_HEIGHT = 0.3
TALLEST_IN_A_COLUMN = 1.3  # inches. With a taller legend, the figure spans the page.
LABEL_WIDTH = 185  # points, so that a page's width holds two labels
TITLE_WIDTH = 220  # points, so that a column holds it
LINE_HANDLE = 3.8  # font sizes, which shows any dashes on both sides of the marker
MOST_COLUMNS = 8


class Series(NamedTuple):
    name: str
    look: Look
    remark: str = ""
    """It follows the name in brackets, and is never shortened."""
    has_line: bool = True

    @property
    def handle(self) -> Line2D:
        stroke = self.look.stroke if self.has_line else {"linestyle": ""}
        return Line2D([], [], linewidth=1.1, **stroke, **self.look.marker)


class Key(NamedTuple):
    """An entry that explains something other than a series, in our own words."""

    handle: Artist
    label: str


def lost_runs(variant: VariantResults) -> str:
    """Count the runs that have not finished, such as `1 diverged, 2 pending`."""
    counts = {status: len(variant.seeds(status)) for status in ("diverged", "failed", "pending")}
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count)


def series_of(variant: VariantResults, look: Look) -> Series:
    return Series(variant.name, look, lost_runs(variant))


def legend(
    figure: Figure, series: Sequence[Series], keys: Sequence[Key] = (), title: str = ""
) -> None:
    """Add it below the figure, which grows to hold it.

    A title says what the names are, such as a sweep's settings. Without one, what all the names
    share becomes the title.
    """
    names = [entry.name for entry in series]
    if not title:
        names, title = without_shared(names)
    remarks = [f" ({entry.remark})" if entry.remark else "" for entry in series]
    names = shortened(names, [LABEL_WIDTH - width_of(remark) for remark in remarks])
    entries = [
        Key(entry.handle, name + remark)
        for entry, name, remark in zip(series, names, remarks, strict=True)
    ]
    entries += keys
    if not entries:
        return
    [title] = shortened([title], [TITLE_WIDTH])
    has_lines = any(entry.has_line for entry in series)
    handle_length = LINE_HANDLE if has_lines else rcParams["legend.handlelength"]
    drawn = add_legend(figure, entries, title, handle_length)
    if height_of(drawn) > TALLEST_IN_A_COLUMN and figure.get_figwidth() < PAGE:
        drawn.remove()
        figure.set_figwidth(PAGE)
        drawn = add_legend(figure, entries, title, handle_length)
    height = height_of(drawn)
    figure.set_figheight(max(figure.get_figheight() + height, height / MOST_OF_HEIGHT))


def add_legend(figure: Figure, entries: list[Key], title: str, handle_length: float) -> Legend:
    labels = [entry.label for entry in entries]
    return figure.legend(
        [entry.handle for entry in entries],
        labels,
        title=title,
        ncols=columns_for(labels, handle_length, 0.96 * 72 * figure.get_figwidth()),
        handlelength=handle_length,
        loc="outside lower center",
    )


def columns_for(labels: list[str], handle_length: float, room: float) -> int:
    """Return the most columns that fit in so many points."""
    gaps = rcParams["legend.handletextpad"] + rcParams["legend.columnspacing"]
    beside_label = (handle_length + gaps) * rcParams["legend.fontsize"]
    widths = [beside_label + width_of(label) for label in labels]
    for columns in range(min(len(labels), MOST_COLUMNS), 1, -1):
        if sum(column.max() for column in np.array_split(widths, columns)) <= room:
            return columns
    return 1


def height_of(drawn: Legend) -> float:
    """Return it in inches."""
    return float(drawn.get_window_extent().height / drawn.figure.dpi)
