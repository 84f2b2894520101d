"""What the unlabelled clients train on: how much of it, and how much of that is right."""

import numpy as np
import pandas as pd

from fedrepro.analysis.comparison import chosen_variants
from fedrepro.analysis.figures.canvas import NAMED_CLASSES, Drawing, panels, whole_numbers
from fedrepro.analysis.figures.legends import Series, legend, series_of
from fedrepro.analysis.figures.lines import BAND, band
from fedrepro.analysis.figures.looks import class_looks
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.studies import StudyResults
from fedrepro.declarations import ARRAYS


def overall(study: StudyResults, palette: Palette) -> Drawing | None:
    chosen = chosen_variants(study)
    variants = [variant for variant in chosen if not variant.curves("train", "pseudo_share").empty]
    if not variants:
        return None
    figure, (kept, right) = panels(2, 1.5, sharex=True)
    series = []
    for variant in variants:
        look = palette.look(variant)
        band(kept, 100 * variant.curves("train", "pseudo_share"), look)
        band(right, 100 * variant.curves("train", "pseudo_precision"), look)
        series.append(series_of(variant, look))
    kept.set(ylabel="Images kept (%)")
    right.set(xlabel="Round", ylabel="Their precision (%)")
    legend(figure, series)
    return Drawing("pseudo labels", BAND, figure)


def by_class(study: StudyResults, palette: Palette) -> Drawing | None:
    """It shows one run, since each seed has its own rare classes."""
    if not (run := study.first_with(ARRAYS["pseudo labels"])):
        return None
    arrays = run.arrays
    counts = pd.DataFrame(arrays[ARRAYS["pseudo labels"]])
    right = pd.DataFrame(arrays.get("pseudo_correct"))
    measures = {
        "Threshold": pd.DataFrame(arrays.get(ARRAYS["class thresholds"])),
        "Pseudo labels": counts,
        "Precision (%)": 100 * right / counts.where(counts > 0),
    }
    measures = {words: frame for words, frame in measures.items() if frame.notna().any(axis=None)}
    figure, axes = panels(len(measures), 1.25, sharex=True)
    looks = class_looks(len(arrays["classes"]))
    is_named = len(looks) <= NAMED_CLASSES
    for panel, (words, frame) in zip(axes, measures.items(), strict=True):
        by_round = frame.set_axis(np.arange(1, len(frame) + 1))
        for position, look in enumerate(looks):
            if is_named:
                band(panel, by_round[[position]], look)
            else:
                marker = "." if len(frame) == 1 else ""
                panel.plot(by_round[position], color=look.colour, linewidth=0.4, marker=marker)
        panel.set(ylabel=words)
        whole_numbers(panel)
    axes[-1].set(xlabel="Round")
    if is_named:
        legend(figure, list(map(Series, map(str, arrays["classes"]), looks)))
    caption = "A line is a class. Counts and precision go by the pseudo label, not the true one."
    if "client thresholds" in run.variant.entry.outputs:
        caption += " A threshold is the mean over clients."
    return Drawing(f"pseudo labels by class ({run.name})", caption, figure)
