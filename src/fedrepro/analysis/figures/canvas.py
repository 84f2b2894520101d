"""The look that all figures share, and how they are rendered."""

import io
import textwrap
import unicodedata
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
from PIL import Image

from fedrepro.analysis.statistics import Interval

COLUMN, PAGE = 3.25, 6.875  # inches, in a paper of two columns
NAMED_CLASSES = 14
INK, FAINT = "#222222", "#666666"
STEPS = [1, 2, 5, 10]  # between ticks
STEADY: dict[str, Any] = {"color": "#8a8a8a", "linewidth": 0.7, "markersize": 2.5}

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
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.7 for axis in "xy"},
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "text.parse_math": False,  # A label may hold dollar signs.
}


@dataclass(frozen=True)
class Drawing:
    title: str
    caption: str
    figure: Figure

    @property
    def environment(self) -> str:
        """In LaTeX."""
        return "figure*" if self.figure.get_figwidth() > COLUMN else "figure"


def panels(
    count: int = 1, height: float = 2.1, wide: bool = False, **options: Any
) -> tuple[Figure, list[Axes]]:
    """One above the other in a column, or else side by side across a page."""
    rows, columns = (1, count) if wide else (count, 1)
    figure = Figure((PAGE if wide else COLUMN, rows * height), dpi=200, layout="constrained")
    FigureCanvasAgg(figure)
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def grid(count: int, across: int, height: float = 1.8) -> tuple[Figure, list[Axes]]:
    """Return panels that fill a page's width, in as many rows as they need."""
    columns, rows = min(count, across), ceil(count / across)
    figure = Figure((PAGE, rows * height), dpi=200, layout="constrained")
    FigureCanvasAgg(figure)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def estimate(
    axes: Axes, row: float, ours: Interval, steady: Interval | None, colour: str, face: str = ""
) -> None:
    """Draw a mean with its interval, and in grey below it the same for its steady twin."""
    at = row - 0.1 if steady else row
    axes.plot([ours.low, ours.high], [at, at], color=colour)
    axes.plot(ours.mean, at, "o", color=colour, markerfacecolor=face or colour, markersize=4)
    if steady:
        axes.plot([steady.low, steady.high], [row + 0.12] * 2, **STEADY, marker="")
        axes.plot(steady.mean, row + 0.12, **STEADY, marker="d")


def whole_numbers(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=STEPS))


def compact_ticks(axis: Axis) -> None:
    """Write very large or very small values in few characters, such as 1.5G or 2e−4."""
    largest = max(abs(limit) for limit in axis.get_view_interval())
    if largest >= 10_000:
        axis.set_major_formatter(EngFormatter(sep=""))
    elif largest < 0.01:
        axis.set_major_formatter(lambda value, _: with_exponent(value))


def with_exponent(value: float) -> str:
    text = np.format_float_scientific(value, precision=4, trim="-", exp_digits=1)
    return text.replace("-", "−").replace(".e", "e") if value else "0"


def short(label: str, width: int = 22, lines: int | None = 3) -> str:
    """Wrapped, to half as many characters if they are wide ones, such as Chinese."""
    is_wide = any(unicodedata.east_asian_width(character) == "W" for character in label)
    longest = max(map(len, label.split()), default=0)
    width = width // 2 if is_wide else max(width, min(longest, width + 4))
    return textwrap.fill(label, width, max_lines=lines, placeholder="…")


def height_for(rows: list[str]) -> float:
    """That of a panel whose rows have these names."""
    return 0.75 + len(rows) * (0.07 + 0.11 * max(name.count("\n") + 1 for name in rows))


def name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def rendered(figure: Figure) -> dict[str, bytes]:
    """Return the content of its PNG file and of its PDF file, by suffix."""
    png, pdf = io.BytesIO(), io.BytesIO()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    pixels = Image.frombytes("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))  # type: ignore[no-untyped-call]
    # A palette makes the file a third of the size.
    pixels.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1000).save(png, "png")
    figure.set_layout_engine(None)  # The PDF keeps the PNG's layout, which halves its cost.
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {".png": png.getvalue(), ".pdf": pdf.getvalue()}
