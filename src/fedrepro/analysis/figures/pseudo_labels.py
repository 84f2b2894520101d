"""What the unlabelled clients train on: how much of it, and how much of that is right."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import pandas as pd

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
from fedrepro.analysis.studies import Details, StudyResults


def overall(study: StudyResults, palette: Palette) -> Iterator[Drawing]:
    variants = [each for each in study.compared if not each.curves("train", "pseudo_share").empty]
    if not variants:
        return
    figure, (kept, right) = panels(2, 1.5, sharex=True)
    entries = []
    for variant in variants:
        line = band(kept, 100 * variant.curves("train", "pseudo_share"), **palette.line(variant))
        band(right, 100 * variant.curves("train", "pseudo_precision"), **palette.line(variant))
        entries.append((line, named(variant)))
    kept.set(ylabel="Images kept (%)")
    right.set(xlabel="Round", ylabel="Their precision (%)")
    legend(figure, entries)
    yield Drawing("pseudo-labels", "pseudo labels", BAND, figure)


def by_class(study: StudyResults, palette: Palette) -> Iterator[Drawing]:
    # The plain method if there is one, and one seed, since each seed has its own rare classes.
    if first := next(study.runs_with("pseudo_counts", "cbafed"), None):
        yield _by_class("classes", *first)
    flexible = {each.label for each in study.variants if each.method == "flexmatch"}
    first = next(study.runs_with("pseudo_counts", "flexmatch"), None)
    if first and first[0] in flexible:
        yield _by_class("classes-flexmatch", *first, " A threshold is the mean over clients.")


def _by_class(name: str, label: str, seed: int, arrays: Details, remark: str = "") -> Drawing:
    counts = pd.DataFrame(arrays["pseudo_counts"])
    right = pd.DataFrame(arrays.get("pseudo_correct"))
    series = {
        "Threshold": pd.DataFrame(arrays.get("thresholds")),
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
    return Drawing(name, f"pseudo labels by class ({label}, seed {seed})", caption + remark, figure)
