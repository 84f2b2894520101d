"""Draws a series in its look, and the lines that must not be taken for one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike, NDArray

from fedrepro.analysis.figures.canvas import FAINT, whole_numbers
from fedrepro.analysis.figures.legends import Key
from fedrepro.analysis.figures.looks import Look
from fedrepro.analysis.studies import VariantResults

BAND = "Lines are means over seeds, and bands ± one standard deviation."
MARKS_PER_LINE = 6
UNFINISHED: dict[str, Any] = {"linestyle": (0, (0.8, 1.2)), "linewidth": 0.9}
ARROW: dict[str, Any] = {"marker": ">", "markersize": 5.5, "markeredgewidth": 0}
TARGET: dict[str, Any] = {"color": "#b0b0b0", "linewidth": 2.4, "zorder": 1.8}
ABOVE_LINES = 3
HALO = withStroke(linewidth=1.9, foreground="white")  # parts a marker from the curves behind it


@dataclass(frozen=True)
class Curves:
    """What a variant's runs have recorded of one column."""

    ended: pd.DataFrame
    """It has a row for each round, and a column for each seed."""
    unfinished: list["pd.Series[float]"]

    @classmethod
    def in_per_cent(cls, variant: VariantResults, phase: str, column: str = "accuracy") -> Self:
        unfinished = [100 * curve for curve in variant.curves_so_far(phase, column)]
        return cls(100 * variant.curves(phase, column), unfinished)

    def at(self, rounds: list[int]) -> Self:
        unfinished = [curve.filter(rounds) for curve in self.unfinished]
        return type(self)(self.ended.filter(rounds, axis=0), unfinished)

    def draw(self, axes: Axes, look: Look) -> None:
        """Draw the band of the ended runs, and a dotted line for each unfinished one."""
        for curve in self.unfinished:
            axes.plot(curve, color=look.colour, **UNFINISHED)
            mark_along(axes, curve.iloc[:-1], look)
            end = curve.tail(1)
            mark(axes, end.index, end, look.marker | ARROW | {"markerfacecolor": look.colour})
        band(axes, self.ended, look)


def band(axes: Axes, curves: pd.DataFrame, look: Look) -> None:
    """Plot rounds × seeds as a mean with a band."""
    whole_numbers(axes)
    if curves.empty:
        return
    mean = curves.mean(axis=1)
    if curves.shape[1] > 1:
        deviation = curves.std(axis=1)
        low = mean - deviation
        high = mean + deviation
        axes.fill_between(curves.index, low, high, color=look.colour, alpha=0.12, linewidth=0)
    axes.plot(mean, linewidth=1.1 if len(mean) < 150 else 0.6, **look.stroke)
    mark_along(axes, mean.dropna(), look)


def level(axes: Axes, height: float, look: Look) -> None:
    """Draw a series that has one value for all rounds."""
    axes.axhline(height, linewidth=1.1, **look.stroke)
    places = marked_places(look)
    heights = np.full(len(places), height)
    mark(axes, places, heights, look.marker, transform=axes.get_yaxis_transform())


def marked_places(look: Look) -> NDArray[np.float64]:
    """Return shares of a line's length. They differ by look, or close lines' markers would meet."""
    offset = (0.5 + 0.382 * look.number) % 1
    return (np.arange(MARKS_PER_LINE) + offset) / MARKS_PER_LINE


def mark_along(axes: Axes, curve: "pd.Series[float]", look: Look) -> None:
    if len(curve):
        positions = np.unique((len(curve) * marked_places(look)).astype(int))
        marked = curve.iloc[positions]
        mark(axes, marked.index, marked, look.marker)


def mark(axes: Axes, x: ArrayLike, y: ArrayLike, marker: dict[str, Any], **options: Any) -> None:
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


def unfinished_key(variants: Sequence[VariantResults], phase: str) -> list[Key]:
    if not any(variant.curves_so_far(phase) for variant in variants):
        return []
    handle = Line2D([], [], color=FAINT, **UNFINISHED, **ARROW)
    return [Key(handle, "An unfinished run, so far")]
