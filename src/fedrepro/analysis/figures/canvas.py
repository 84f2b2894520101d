"""Defines what all figures share: their style, sizes, panels and ticks."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

COLUMN_WIDTH = 3.25  # inches, in a paper of two columns
PAGE_WIDTH = 6.875
MOST_NAMED_CLASSES = 14
INK = "#222222"
FAINT = "#666666"
TICK_STEPS = [1, 2, 5, 10]

STYLE: dict[Any, Any] = {
    **sns.axes_style("ticks", {"axes.grid": True, "grid.color": "#ececec"}),
    **sns.plotting_context("paper", font_scale=0.8),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.title_fontsize": 7,
    "legend.columnspacing": 1,
    "lines.scale_dashes": False,  # A thin line has the dashes that its legend shows.
    "axes.linewidth": 0.7,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.7,
    "ytick.major.width": 0.7,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "text.parse_math": False,  # A label may hold dollar signs.
}


@dataclass(frozen=True)
class Drawing:
    """A drawing is what a figure's function returns: matplotlib's figure, and its words."""

    title: str
    caption: str
    figure: Figure

    @property
    def latex_environment(self) -> str:
        return "figure*" if self.figure.get_figwidth() > COLUMN_WIDTH else "figure"


def panels(
    count: int = 1, height: float = 2.1, wide: bool = False, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Return a figure with its panels, which are stacked in a column or, if `wide`, fill a row.

    `height` is that of one panel, in inches. The options are those of `Figure.subplots`.
    """
    if wide:
        figure = blank_figure(PAGE_WIDTH, height)
        axes = figure.subplots(1, count, squeeze=False, **options)
    else:
        figure = blank_figure(COLUMN_WIDTH, count * height)
        axes = figure.subplots(count, 1, squeeze=False, **options)
    return figure, list(axes.flat)


def panel_grid(count: int, per_row: int, height: float = 1.8) -> tuple[Figure, list[Axes]]:
    """Return a figure with panels that fill a page's width, in as many rows as they need."""
    rows = ceil(count / per_row)
    columns = min(count, per_row)
    figure = blank_figure(PAGE_WIDTH, rows * height)
    axes = [figure.add_subplot(rows, columns, number) for number in range(1, count + 1)]
    return figure, axes


def blank_figure(width: float, height: float) -> Figure:
    figure = Figure((width, height), dpi=200, layout="constrained")
    FigureCanvasAgg(figure)  # It attaches itself, and can measure a legend before all is drawn.
    return figure


def height_for_rows(names: list[str]) -> float:
    """Return the inches that a panel needs if its rows have these names."""
    most_lines = max(name.count("\n") + 1 for name in names)
    row_height = 0.07 + 0.11 * most_lines
    return 0.75 + len(names) * row_height


def name_rows(axes: Axes, names: list[str]) -> None:
    """Make the y axis a list of rows, with the first at the top."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def integer_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=TICK_STEPS))


def compact_ticks(axis: Axis) -> None:
    """Write very large or very small values in few characters, such as 1.5G or 2e−4."""
    largest = max(abs(limit) for limit in axis.get_view_interval())
    if largest >= 10_000:
        axis.set_major_formatter(EngFormatter(sep=""))
    elif largest < 0.01:
        axis.set_major_formatter(lambda value, _: with_exponent(value))


def with_exponent(value: float) -> str:
    if value == 0:
        return "0"
    text = np.format_float_scientific(value, precision=4, trim="-", exp_digits=1)
    return text.replace("-", "−").replace(".e", "e")
