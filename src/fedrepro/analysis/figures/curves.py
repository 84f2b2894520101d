"""Accuracy over rounds, and over the epochs of a supervised warm-up."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from fedrepro.analysis import papers
from fedrepro.analysis.figures.canvas import (
    BAND,
    INK,
    Drawing,
    accuracy_lines,
    band,
    legend,
    named,
    panels,
    unfinished_key,
)
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.studies import Arm, Study
from fedrepro.analysis.tables.study import target_words


def accuracy(study: Study, palette: Palette) -> Iterator[Drawing]:
    arms = [arm for arm in study.compared if arm.method != "gaussian-check"]
    if not any(arm.has_curves("train") for arm in arms):
        return
    precisions = {arm: _first_round(arm) for arm in arms if arm.method == "pseudo-label"}
    precisions = {arm: curves for arm, curves in precisions.items() if len(curves) > 1}
    figure, axes = panels(2, width_ratios=[2, 1]) if precisions else panels(height=3.6)
    caption = BAND
    entries: list[tuple[Artist, str]] = []
    for arm in arms:
        if arm.has_curves("train"):
            entries.append((accuracy_lines(axes[0], arm, "train", **palette.line(arm)), named(arm)))
        elif len(final := 100 * arm["final_accuracy"]):
            line = axes[0].axhline(final.mean(), color=palette.colour(arm), linestyle=(0, (5, 2)))
            entries.append((line, named(arm)))
            caption = f"{BAND} A level line is a method that ends with its warm-up."
    if study.target is not None:
        line = axes[0].axhline(100 * study.target, color=INK, linestyle=":", linewidth=0.9)
        entries.append((line, f"Our target, {target_words(study)}"))
    epochs = all(arm.method == "central" for arm in arms)
    axes[0].set(xlabel="Epoch" if epochs else "Round", ylabel="Test accuracy (%)")
    if any(arm.method == papers.UPPER.method for arm in arms):
        _zoom(axes[0])
    if precisions:
        for arm, curves in precisions.items():
            band(axes[1], curves, **palette.line(arm), marker="o", markersize=3)
        axes[1].set(xlabel="Local epoch of round 1", ylabel="Pseudo-label accuracy (%)")
        caption += " Right: one unlabelled client in the first round."
    legend(figure, entries + unfinished_key(arms, "train"))
    yield Drawing("curves", "test accuracy over training", caption, figure)


def warmup(study: Study, palette: Palette) -> Iterator[Drawing]:
    methods = [papers.LOWER.method, papers.RESIDUAL.method]
    arms = [arm for arm in study.compared if arm.method in methods or not arm.has_curves("train")]
    if not (arms := [arm for arm in arms if arm.has_curves("warmup")]):
        return
    figure, (every, mixing) = panels(2, 3, sharex=True, sharey=True)
    entries = []
    for arm in arms:
        entries.append((accuracy_lines(every, arm, "warmup", **palette.line(arm)), named(arm)))
        accuracy_lines(mixing, arm, "warmup", study.mixing_epochs(arm), **palette.line(arm))
    every.set(title="Throughout", xlabel="Warm-up epoch", ylabel="Test accuracy (%)")
    mixing.set(title="At mixing epochs only", xlabel="Warm-up epoch")
    _zoom(every)
    legend(figure, entries + unfinished_key(arms, "warmup"))
    caption = f"With and without the residual connection, as in CBAFed's Figure 2. {BAND}"
    yield Drawing("warmup", "supervised warm-up", caption, figure)


def _zoom(axes: Axes) -> None:
    """Cut off the first tenth of a rise from random weights, which would squeeze all the rest."""
    lines = [np.asarray(line.get_ydata()) for line in axes.lines]
    lowest = min(line[math.ceil((len(line) - 1) / 10) :].min() for line in lines)
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom=max(bottom, lowest - 0.15 * (top - lowest)))


def _first_round(arm: Arm) -> pd.DataFrame:
    name = "first_round_precision"
    curves = pd.DataFrame({seed: pd.Series(arrays[name]) for seed, arrays in arm.details(name)})
    return 100 * curves.set_axis(range(1, len(curves) + 1))
