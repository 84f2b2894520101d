"""Draws how much the unlabelled clients train on, and how much of it is labelled rightly."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fedrepro.analysis.comparison import chosen_variants
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import Drawing
from fedrepro.analysis.figures.legends import Series, add_legend, variant_series
from fedrepro.analysis.figures.lines import BAND_NOTE, draw_band
from fedrepro.analysis.figures.looks import Look, class_looks
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.study_results import Details, StudyResults
from fedrepro.declarations import ARRAYS


def overall(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw the share of images that each method gives a pseudo label, and the labels' precision."""
    chosen = chosen_variants(study)
    variants = [variant for variant in chosen if not variant.curves("train", "pseudo_share").empty]
    if not variants:
        return None
    figure, [share_panel, precision_panel] = canvas.panels(2, 1.5, sharex=True)
    series = []
    for variant in variants:
        look = palette.look(variant)
        draw_band(share_panel, 100 * variant.curves("train", "pseudo_share"), look)
        draw_band(precision_panel, 100 * variant.curves("train", "pseudo_precision"), look)
        series.append(variant_series(variant.name, variant, look))
    share_panel.set(ylabel="Images kept (%)")
    precision_panel.set(xlabel="Round", ylabel="Their precision (%)")
    add_legend(figure, series)
    return Drawing("pseudo labels", BAND_NOTE, figure)


def by_class(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw each class's threshold, pseudo labels and precision over the rounds.

    The figure shows one run, since each seed has its own rare classes.
    """
    run = study.first_run_with(ARRAYS["pseudo labels"])
    if not run:
        return None
    measures = class_measures(run.arrays)
    classes = run.arrays["classes"]
    looks = class_looks(len(classes))
    has_few_classes = len(classes) <= canvas.MOST_NAMED_CLASSES
    figure, axes = canvas.panels(len(measures), 1.25, sharex=True)
    for panel, (ylabel, frame) in zip(axes, measures.items(), strict=True):
        by_round = frame.set_axis(np.arange(1, len(frame) + 1))
        for label, look in enumerate(looks):
            if has_few_classes:
                draw_band(panel, by_round[[label]], look)
            else:
                draw_thin_line(panel, by_round[label], look)
        panel.set(ylabel=ylabel)
        canvas.integer_ticks(panel.xaxis)
    axes[-1].set(xlabel="Round")
    if has_few_classes:
        series = [Series(str(name), look) for name, look in zip(classes, looks, strict=True)]
        add_legend(figure, series)
    caption = "A line is a class. Counts and precision go by the pseudo label, not the true one."
    if "client thresholds" in run.variant.entry.outputs:
        caption += " A threshold is the mean over clients."
    return Drawing(f"pseudo labels by class ({run.name})", caption, figure)


def class_measures(arrays: Details) -> dict[str, pd.DataFrame]:
    """Return rounds × classes for each measure that a run has recorded, by its axis's label."""
    counts = pd.DataFrame(arrays[ARRAYS["pseudo labels"]])
    correct_counts = pd.DataFrame(arrays.get("pseudo_correct"))
    measures = {
        "Threshold": pd.DataFrame(arrays.get(ARRAYS["class thresholds"])),
        "Pseudo labels": counts,
        "Precision (%)": 100 * correct_counts / counts.where(counts > 0),
    }
    return {ylabel: frame for ylabel, frame in measures.items() if frame.notna().any(axis=None)}


def draw_thin_line(axes: Axes, curve: "pd.Series[float]", look: Look) -> None:
    """Draw one of many classes. A single round makes no line, and so is a dot."""
    marker = "." if len(curve) == 1 else ""
    axes.plot(curve, color=look.colour, linewidth=0.4, marker=marker)
