"""The look that all figures share, and how they are saved."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from PIL import Image

from fedrepro.analysis.studies import VariantResults
from fedrepro.files import written_whole

WIDTH = 7.0  # inches: both columns of a conference paper
INK, FAINT = "#222222", "#666666"
STEPS = [1, 2, 5, 10]  # between ticks
BAND = "Lines are means over seeds, and bands ± one standard deviation."
UNFINISHED: dict[str, Any] = {
    "linestyle": (0, (1, 1)),
    "linewidth": 0.9,
    "marker": ">",
    "markersize": 4,
}

STYLE: dict[Any, Any] = {
    **sns.axes_style("ticks", {"axes.grid": True, "grid.color": "#ececec"}),
    **sns.plotting_context("paper", font_scale=0.9),
    "font.family": "DejaVu Sans",  # It ships with matplotlib, so figures match on every machine.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.title_fontsize": 8,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "text.parse_math": False,  # A label may hold dollar signs.
}


@dataclass(frozen=True)
class Drawing:
    name: str
    title: str
    caption: str
    figure: Figure


def panels(count: int = 1, height: float = 3.2, **options: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH, height), dpi=160, layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False, **options)[0])


def band(axes: Axes, curves: pd.DataFrame, **style: Any) -> Artist:
    """Plot rounds × seeds as a mean with a band, and return the line."""
    mean, deviation = curves.mean(axis=1), curves.std(axis=1)
    if curves.shape[1] > 1:
        low, high = mean - deviation, mean + deviation
        axes.fill_between(curves.index, low, high, color=style["color"], alpha=0.14, linewidth=0)
    style.setdefault("linewidth", 1.3 if len(mean) < 150 else 0.9)
    style.setdefault("marker", "o" if len(mean) < 4 else "")
    whole_numbers(axes)
    return axes.plot(mean, **style)[0]


def accuracy_lines(
    axes: Axes, variant: VariantResults, phase: str, only: list[int] | None = None, **style: Any
) -> Artist:
    """The band of a variant's ended runs, and a line for each unfinished one."""
    curves, so_far = variant.curves(phase), variant.curves_so_far(phase)
    if only is not None:
        curves, so_far = curves.filter(only, axis=0), [each.filter(only) for each in so_far]
    lines = [
        axes.plot(
            100 * each, color=style["color"], markevery=[-1] if len(each) else None, **UNFINISHED
        )[0]
        for each in so_far
    ]
    whole_numbers(axes)
    return lines[0] if lines and curves.empty else band(axes, 100 * curves, **style)


def unfinished_key(variants: Sequence[VariantResults], phase: str) -> list[tuple[Artist, str]]:
    if not any(each.curves_so_far(phase) for each in variants):
        return []
    return [(Line2D([], [], color=FAINT, **UNFINISHED), "An unfinished run, so far")]


def whole_numbers(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=STEPS))


def legend(figure: Figure, entries: Sequence[tuple[Artist, str]], title: str | None = None) -> None:
    """A legend at the right, where it hides no data. The figure grows to hold it."""
    handles, labels = [handle for handle, _ in entries], [short(label) for _, label in entries]
    figure.legend(handles, labels, title=title, alignment="left", loc="outside right center")
    needed = 1.4 + sum(0.18 + 0.13 * label.count("\n") for label in labels)
    figure.set_figheight(max(figure.get_figheight(), needed))


def short(label: str) -> str:
    return textwrap.fill(label, 26, max_lines=3, placeholder="…")


def named(variant: VariantResults) -> str:
    return f"{variant.label} ({variant.trouble})" if variant.trouble else variant.label


def save(figure: Figure, title: str, footer: str, stem: Path) -> None:
    title, footer = textwrap.fill(title, 72), textwrap.fill(footer, 135)
    figure.set_figheight(figure.get_figheight() + 0.12 * (title + footer).count("\n"))
    figure.suptitle(title, x=0.01, ha="left", fontsize=10.5)  # Bold would embed a second font.
    figure.supxlabel(footer, x=0.01, ha="left", fontsize=6.5, color=FAINT)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    pixels = Image.frombytes("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))  # type: ignore[no-untyped-call]
    with written_whole(stem.with_suffix(".png")) as scratch:
        # A palette makes the file a third of the size.
        pixels.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(scratch)
    figure.set_layout_engine(None)  # The PDF keeps the PNG's layout, which halves its cost.
    with written_whole(stem.with_suffix(".pdf")) as scratch:
        figure.savefig(scratch, metadata={"CreationDate": None})
