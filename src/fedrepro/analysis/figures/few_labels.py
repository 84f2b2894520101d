"""How results fall as the labelled client keeps ever fewer images."""

import numpy as np
import pandas as pd

from fedrepro.analysis import papers
from fedrepro.analysis.comparison import Pair, values
from fedrepro.analysis.figures import canvas, lines
from fedrepro.analysis.figures.canvas import Drawing, panels
from fedrepro.analysis.figures.legends import Series, legend
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.statistics import t_interval
from fedrepro.analysis.studies import StudyResults


def ever_fewer(study: StudyResults, palette: Palette) -> Drawing | None:
    lower = papers.by_labelled_images(study, papers.LOWER)
    cbafed = papers.by_labelled_images(study, papers.CBAFED)
    gains = {}
    for count in (count for count in lower if count in cbafed):
        gaps = Pair.among([cbafed[count], lower[count]], study.metric).gaps
        if len(gaps):
            gains[count] = t_interval(gaps)
    if not gains:
        return None
    figure, (results, gain) = panels(2, 1.5, sharex=True)
    series = []
    for row, variants in ((papers.LOWER, lower), (papers.CBAFED, cbafed)):
        seeds = pd.DataFrame([values(variants[count], study.metric) for count in gains])
        look = palette.look(variants[next(iter(gains))])
        lines.band(results, seeds.reset_index(drop=True), look)
        series.append(Series(row.name, look))
    means, lows, highs = np.transpose([(gap.mean, gap.low, gap.high) for gap in gains.values()])
    gain.axhline(0, color=canvas.INK, linewidth=0.8)
    gain.vlines(range(len(gains)), lows, highs, look.colour)
    gain.plot(means, "o", color=look.colour, markersize=4)
    gain.set_xticks(range(len(gains)), list(map(str, gains)))
    gain.set(xlabel="Labelled images", ylabel="CBAFed's gain")
    results.set(ylabel=canvas.short(study.metric.heading))
    canvas.compact_ticks(results.yaxis)
    canvas.compact_ticks(gain.yaxis)
    legend(figure, series)
    caption = f"{lines.BAND} Below: the difference, paired by seed, with its 95 % t interval."
    return Drawing("ever fewer labelled images", caption, figure)
