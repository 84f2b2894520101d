"""Draws how results fall as the labelled client keeps ever fewer images."""

import pandas as pd
from matplotlib.axes import Axes

from fedrepro.analysis import papers
from fedrepro.analysis.comparison import Pair, shown_values
from fedrepro.analysis.figures import canvas, lines
from fedrepro.analysis.figures.canvas import Drawing
from fedrepro.analysis.figures.labels import wrap
from fedrepro.analysis.figures.legends import Series, add_legend, unfinished_runs
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.statistics import Interval, t_interval
from fedrepro.analysis.study_results import StudyResults

Gains = dict[int | str, Interval]
"""CBAFed has a gain over the lower bound at each count of labelled images, which may be `all`."""


def ever_fewer(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw CBAFed and the lower bound over the labelled images, and below them their difference."""
    gains = gains_of(study)
    if not gains:
        return None
    figure, [upper, lower] = canvas.panels(2, 1.5, sharex=True)
    series = {}
    for method in (papers.LOWER, papers.CBAFED):
        by_count = papers.by_labelled_images(study, method)
        variants = [by_count[count] for count in gains]
        results = [shown_values(variant, study.metric) for variant in variants]
        look = palette.look(variants[0])
        lines.draw_band(upper, pd.DataFrame(results).reset_index(drop=True), look)
        series[method.name] = Series(method.name, look, unfinished_runs(by_count.values()))
    draw_gains(lower, gains, series[papers.CBAFED.name].look.colour)
    upper.set(ylabel=wrap(study.metric.heading))
    canvas.compact_ticks(upper.yaxis)
    add_legend(figure, list(series.values()))
    caption = f"{lines.BAND_NOTE} Below: the difference, paired by seed, with its 95 % t interval."
    return Drawing("ever fewer labelled images", caption, figure)


def gains_of(study: StudyResults) -> Gains:
    """Return the gain at each count where both methods have ended for some seed."""
    cbafed = papers.by_labelled_images(study, papers.CBAFED)
    gains = {}
    for count, lower_bound in papers.by_labelled_images(study, papers.LOWER).items():
        if count in cbafed:
            gaps = Pair.among([cbafed[count], lower_bound], study.metric).gaps
            if not gaps.empty:
                gains[count] = t_interval(gaps)
    return gains


def draw_gains(axes: Axes, gains: Gains, colour: str) -> None:
    positions = range(len(gains))
    means = [gain.mean for gain in gains.values()]
    lows = [gain.low for gain in gains.values()]
    highs = [gain.high for gain in gains.values()]
    counts = [str(count) for count in gains]
    axes.axhline(0, color=canvas.INK, linewidth=0.8)
    axes.vlines(positions, lows, highs, colour)
    axes.plot(means, "o", color=colour, markersize=4)
    axes.set_xticks(positions, counts)
    axes.set(xlabel="Labelled images", ylabel="CBAFed's gain")
    canvas.compact_ticks(axes.yaxis)
