"""Draws a series in its look, and the lines that must not be taken for one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike, NDArray

from fedrepro.analysis.figures.canvas import FAINT, integer_ticks
from fedrepro.analysis.figures.legends import LegendEntry
from fedrepro.analysis.figures.looks import Look
from fedrepro.analysis.statistics import Interval
from fedrepro.analysis.study_results import VariantResults

BAND_NOTE = "Lines are means over seeds, and bands ± one standard deviation."
MARKERS_PER_LINE = 6
LONG_CURVE = 150  # points, from which a curve is drawn thin
GOLDEN_STEP = 0.382  # Its multiples, less their whole parts, stay far apart.
UNFINISHED_STYLE: dict[str, Any] = {"linestyle": (0, (0.8, 1.2)), "linewidth": 0.9}
ARROW_STYLE: dict[str, Any] = {"marker": ">", "markersize": 5.5, "markeredgewidth": 0}
TARGET_STYLE: dict[str, Any] = {"color": "#b0b0b0", "linewidth": 2.4, "zorder": 1.8}
STEADY_STYLE: dict[str, Any] = {"color": "#8a8a8a", "linewidth": 0.7, "markersize": 2.5}
ABOVE_LINES = 3
HALO = withStroke(linewidth=1.9, foreground="white")  # sets a marker off from the curves


@dataclass(frozen=True)
class Curves:
    """These are the values that a variant's runs have recorded in one column of rounds.csv."""

    ended: pd.DataFrame
    """The ended runs' frame has a row for each round, and a column for each seed."""
    unfinished: list["pd.Series[float]"]

    @classmethod
    def in_per_cent(cls, variant: VariantResults, phase: str, column: str = "accuracy") -> Self:
        unfinished = [100 * curve for curve in variant.curves_so_far(phase, column)]
        return cls(100 * variant.curves(phase, column), unfinished)

    @property
    def is_empty(self) -> bool:
        return self.ended.empty and not self.unfinished

    def at(self, rounds: list[int]) -> Self:
        """Return the curves with just these rounds."""
        unfinished = [curve.filter(rounds) for curve in self.unfinished]
        return replace(self, ended=self.ended.filter(rounds, axis=0), unfinished=unfinished)

    def draw(self, axes: Axes, look: Look) -> None:
        for curve in self.unfinished:
            draw_unfinished(axes, curve, look)
        draw_band(axes, self.ended, look)


def draw_band(axes: Axes, curves: pd.DataFrame, look: Look) -> None:
    """Draw rounds × seeds as their mean, with a band of one standard deviation on each side."""
    integer_ticks(axes.xaxis)
    if curves.empty:
        return
    mean = curves.mean(axis=1)
    if len(curves.columns) > 1:
        deviation = curves.std(axis=1)
        low = mean - deviation
        high = mean + deviation
        axes.fill_between(curves.index, low, high, color=look.colour, alpha=0.12, linewidth=0)
    linewidth = 1.1 if len(mean) < LONG_CURVE else 0.6
    axes.plot(mean, linewidth=linewidth, **look.stroke)
    draw_markers_along(axes, mean.dropna(), look)


def draw_unfinished(axes: Axes, curve: "pd.Series[float]", look: Look) -> None:
    """Draw an unfinished run as a dotted line that ends in an arrow."""
    axes.plot(curve, color=look.colour, **UNFINISHED_STYLE)
    draw_markers_along(axes, curve.iloc[:-1], look)
    end = curve.tail(1)
    arrow = look.marker | ARROW_STYLE | {"markerfacecolor": look.colour}
    draw_markers(axes, end.index, end, arrow)


def unfinished_entry(variants: Sequence[VariantResults], phase: str) -> list[LegendEntry]:
    """Return the legend's entry for unfinished runs, if any has come to this phase."""
    if not any(variant.curves_so_far(phase) for variant in variants):
        return []
    handle = Line2D([], [], color=FAINT, **UNFINISHED_STYLE, **ARROW_STYLE)
    return [LegendEntry(handle, "An unfinished run, so far")]


def draw_level(axes: Axes, height: float, look: Look) -> None:
    """Draw a series that has one value for all rounds."""
    axes.axhline(height, linewidth=1.1, **look.stroke)
    shares = marker_shares(look)
    heights = np.full(len(shares), height)
    draw_markers(axes, shares, heights, look.marker, transform=axes.get_yaxis_transform())


def marker_shares(look: Look) -> NDArray[np.float64]:
    """Return where a line has its markers, as shares of its length.

    They differ by look, or the markers of close lines would meet.
    """
    offset = (0.5 + GOLDEN_STEP * look.number) % 1
    return (np.arange(MARKERS_PER_LINE) + offset) / MARKERS_PER_LINE


def draw_markers_along(axes: Axes, curve: "pd.Series[float]", look: Look) -> None:
    if curve.empty:
        return
    positions = (len(curve) * marker_shares(look)).astype(int)
    marked = curve.iloc[np.unique(positions)]
    draw_markers(axes, marked.index, marked, look.marker)


def draw_markers(
    axes: Axes, x: ArrayLike, y: ArrayLike, marker: dict[str, Any], **options: Any
) -> None:
    """Draw markers above all lines. A line's own would lie under the lines that come after it."""
    axes.scatter(
        x,
        y,
        s=marker["markersize"] ** 2,
        marker=marker["marker"],
        facecolors=marker["markerfacecolor"],
        edgecolors=marker["markeredgecolor"],
        linewidths=marker["markeredgewidth"],
        zorder=ABOVE_LINES,
        path_effects=[HALO],
        **options,
    )


def draw_estimate(
    axes: Axes,
    row: float,
    estimate: Interval,
    steady: Interval | None,
    colour: str,
    is_hollow: bool = False,
    reach: float = inf,
) -> None:
    """Draw a mean with its interval, and in grey below it the same for its steady twin."""
    y = row - 0.1 if steady else row
    face = "white" if is_hollow else colour
    draw_interval(axes, y, estimate, reach, color=colour)
    axes.plot(estimate.mean, y, "o", color=colour, markerfacecolor=face, markersize=4)
    if steady:
        y = row + 0.12
        draw_interval(axes, y, steady, reach, **STEADY_STYLE)
        axes.plot(steady.mean, y, **STEADY_STYLE, marker="d")


def draw_interval(axes: Axes, y: float, interval: Interval, reach: float, **style: Any) -> None:
    """Draw an interval as a line. An end that is further than `reach` from 0 becomes an arrow."""
    ends = np.clip([interval.low, interval.high], -reach, reach)
    axes.plot(ends, [y, y], **style)
    if interval.low < -reach:
        axes.plot(-reach, y, "<", **style)
    if interval.high > reach:
        axes.plot(reach, y, ">", **style)
