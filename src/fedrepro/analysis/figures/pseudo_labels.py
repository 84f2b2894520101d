"""What the unlabelled clients train on: how much of it, and how much of that is right."""

from itertools import cycle

import numpy as np
import pandas as pd

from fedrepro.analysis.comparison import chosen_variants
from fedrepro.analysis.figures.canvas import (
    BAND,
    NAMED_CLASSES,
    Drawing,
    band,
    legend,
    named,
    panels,
)
from fedrepro.analysis.figures.palette import Palette, class_colours
from fedrepro.analysis.studies import StudyResults
from fedrepro.declarations import ARRAYS


def overall(study: StudyResults, palette: Palette) -> Drawing | None:
    chosen = chosen_variants(study)
    variants = [variant for variant in chosen if not variant.curves("train", "pseudo_share").empty]
    if not variants:
        return None
    figure, (kept, right) = panels(2, 1.5, sharex=True)
    entries = []
    for variant in variants:
        line = band(kept, 100 * variant.curves("train", "pseudo_share"), **palette.line(variant))
        band(right, 100 * variant.curves("train", "pseudo_precision"), **palette.line(variant))
        entries.append((line, named(variant)))
    kept.set(ylabel="Images kept (%)")
    right.set(xlabel="Round", ylabel="Their precision (%)")
    legend(figure, entries)
    return Drawing("pseudo labels", BAND, figure)


def by_class(study: StudyResults, palette: Palette) -> Drawing | None:
    """It shows one run, since each seed has its own rare classes."""
    if not (run := study.first_with(ARRAYS["pseudo labels"])):
        return None
    arrays = run.arrays
    counts = pd.DataFrame(arrays[ARRAYS["pseudo labels"]])
    right = pd.DataFrame(arrays.get("pseudo_correct"))
    series = {
        "Threshold": pd.DataFrame(arrays.get(ARRAYS["class thresholds"])),
        "Pseudo labels": counts,
        "Precision (%)": 100 * right / counts.where(counts > 0),
    }
    series = {words: values for words, values in series.items() if values.notna().any(axis=None)}
    figure, axes = panels(len(series), 1.25, sharex=True)
    colours = class_colours(len(arrays["classes"]))
    width = 1 if len(colours) <= NAMED_CLASSES else 0.4
    # The palette's second five colours resemble its first five.
    looks = list(zip(colours, cycle(["-"] * 5 + ["--"] * 5)))
    for panel, (words, values) in zip(axes, series.items(), strict=True):
        values = values.set_axis(np.arange(1, len(values) + 1))
        lines = [
            band(panel, values[[c]], color=colour, linestyle=dashes, linewidth=width)
            for c, (colour, dashes) in enumerate(looks)
        ]
        panel.set(ylabel=words)
    axes[-1].set(xlabel="Round")
    if len(colours) <= NAMED_CLASSES:
        legend(figure, list(zip(lines, arrays["classes"], strict=True)))
    caption = "A line is a class. Counts and precision go by the pseudo label, not the true one."
    if "client thresholds" in run.variant.entry.outputs:
        caption += " A threshold is the mean over clients."
    return Drawing(f"pseudo labels by class ({run.name})", caption, figure)
