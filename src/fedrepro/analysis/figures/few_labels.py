"""How results fall as the labelled client keeps ever fewer images."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fedrepro.analysis import papers
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import Drawing, legend, panels
from fedrepro.analysis.figures.palette import METHODS, Palette
from fedrepro.analysis.statistics import t_interval
from fedrepro.analysis.studies import StudyResults


def ever_fewer(study: StudyResults, palette: Palette) -> Iterator[Drawing]:
    lower, cbafed = (papers.by_labelled_images(study, row) for row in papers.WITH_FEW_LABELS)
    counts = [
        n for n in lower if len(study.outcomes(lower[n])) and len(study.outcomes(cbafed.get(n)))
    ]
    if not counts:
        return
    figure, (results, gain) = panels(2, 1.5, sharex=True)
    entries = []
    for row, variants in zip(papers.WITH_FEW_LABELS, (lower, cbafed), strict=True):
        seeds = pd.DataFrame([study.outcomes(variants[n]) for n in counts]).reset_index(drop=True)
        line = canvas.band(results, seeds, color=METHODS[row.method], marker="o", markersize=3)
        entries.append((line, row.name))
    gains = [t_interval(study.outcomes(cbafed[n]) - study.outcomes(lower[n])) for n in counts]
    means, lows, highs = np.transpose([(each.mean, each.low, each.high) for each in gains])
    gain.axhline(0, color=canvas.INK, linewidth=0.8)
    gain.vlines(range(len(counts)), lows, highs, METHODS["cbafed"])
    gain.plot(means, "o", color=METHODS["cbafed"], markersize=4)
    gain.set_xticks(range(len(counts)), list(map(str, counts)))
    gain.set(xlabel="Labelled images", ylabel="CBAFed's gain")
    results.set(ylabel=canvas.short(study.metric.heading))
    legend(figure, entries)
    caption = f"{canvas.BAND} Below: the difference, paired by seed, with its 95 % t interval."
    yield Drawing("ever-fewer-labels", "ever fewer labelled images", caption, figure)
