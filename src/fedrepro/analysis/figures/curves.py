"""Accuracy over rounds, and over the epochs of a supervised warm-up."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from fedrepro.analysis import papers
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import Drawing, accuracy_lines, legend, named, panels
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.metrics import CHOICES
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.study import target_words


def accuracy(study: StudyResults, palette: Palette) -> Iterator[Drawing]:
    variants = [each for each in study.compared if each.method != "gaussian-check"]
    if not any(each.has_curves("train") for each in variants):
        return
    precisions = {each: _first_round(each) for each in variants if each.method == "pseudo-label"}
    precisions = {each: curves for each, curves in precisions.items() if len(curves) > 1}
    figure, axes = panels(1 + bool(precisions))
    caption, metric = canvas.BAND, study.metric
    if not (metric.column.startswith("final_") and study.having(metric.column)):
        metric = CHOICES["accuracy"]
    column = metric.column.removeprefix("final_")
    entries: list[tuple[Artist, str]] = []
    for variant in variants:
        style = palette.line(variant)
        if variant.has_curves("train"):
            line = accuracy_lines(axes[0], variant, "train", column=column, **style)
            entries.append((line, named(variant)))
        elif len(final := 100 * variant[metric.column]):
            line = axes[0].axhline(final.mean(), color=style["color"], linestyle=(0, (5, 2)))
            entries.append((line, named(variant)))
            caption = f"{canvas.BAND} A level line is a method that ends with its warm-up."
    if study.target is not None and column == "accuracy":
        line = axes[0].axhline(100 * study.target, color=canvas.INK, linestyle=":", linewidth=0.9)
        entries.append((line, f"Our target, {target_words(study)}"))
    epochs = all(each.method == "central" for each in variants)
    axes[0].set(xlabel="Epoch" if epochs else "Round", ylabel=f"Test {metric.words} (%)")
    if any(each.method == papers.UPPER.method for each in variants):
        _zoom(axes[0])
    if precisions:
        for variant, curves in precisions.items():
            canvas.band(axes[1], curves, **palette.line(variant), marker="o", markersize=3)
        axes[1].set(xlabel="Local epoch of round 1", ylabel="Pseudo-label accuracy (%)")
        caption += " Below: one unlabelled client in the first round."
    legend(figure, entries + canvas.unfinished_key(variants, "train"))
    yield Drawing("curves", f"test {metric.words} over training", caption, figure)


def warmup(study: StudyResults, palette: Palette) -> Iterator[Drawing]:
    methods = [papers.LOWER.method, papers.RESIDUAL.method]
    warmed = [each for each in study.compared if each.has_curves("warmup")]
    variants = [each for each in warmed if each.method in methods or not each.has_curves("train")]
    if not variants:
        return
    figure, (every, mixing) = panels(2, 1.7, sharex=True, sharey=True)
    entries = []
    for variant in variants:
        style = palette.line(variant)
        entries.append((accuracy_lines(every, variant, "warmup", **style), named(variant)))
        accuracy_lines(mixing, variant, "warmup", study.mixing_epochs(variant), **style)
    every.set(title="Throughout", ylabel="Test accuracy (%)")
    mixing.set(title="At mixing epochs only", xlabel="Warm-up epoch", ylabel="Test accuracy (%)")
    _zoom(every)
    legend(figure, entries + canvas.unfinished_key(variants, "warmup"))
    caption = f"As in CBAFed's Figure 2, the lower panel shows the mixing epochs. {canvas.BAND}"
    yield Drawing("warmup", "supervised warm-up", caption, figure)


def _zoom(axes: Axes) -> None:
    """Cut off the first tenth of a rise from random weights, which would squeeze all the rest."""
    lines = [np.asarray(line.get_ydata()) for line in axes.lines]
    lowest = min(line[math.ceil((len(line) - 1) / 10) :].min() for line in lines)
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom=max(bottom, lowest - 0.15 * (top - lowest)))


def _first_round(variant: VariantResults) -> pd.DataFrame:
    name = "first_round_precision"
    curves = pd.DataFrame({seed: pd.Series(arrays[name]) for seed, arrays in variant.details(name)})
    return 100 * curves.set_axis(range(1, len(curves) + 1))
