"""Accuracy over rounds, and over the epochs of a supervised warm-up."""

import math

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from fedrepro.analysis.comparison import chosen_variants, comparisons, values
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import Drawing, accuracy_lines, legend, named, panels
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.metrics import ACCURACY, Metric
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.words import target_words
from fedrepro.declarations import ARRAYS

PANELS_ACROSS = 3


def accuracy(study: StudyResults, palette: Palette) -> Drawing | None:
    variants = chosen_variants(study)
    if not any(variant.has_curves("train") for variant in variants):
        return None
    metric, precisions = drawn_metric(study), relabellings(variants)
    figure, axes = panels(2 if precisions else 1)
    lines = draw_curves(axes[0], variants, metric, palette)
    entries = [(line, named(variant)) for variant, line in lines.items()]
    entries += draw_target(axes[0], study, metric)
    axes[0].set(xlabel=round_name(variants), ylabel=f"Test {metric.words} (%)")
    if any(each.entry.role == "upper bound" and not each.entry.has_warmup for each in variants):
        zoom(axes[0])
    caption = curves_caption(list(lines))
    if precisions:
        for variant, curves in precisions.items():
            canvas.band(axes[1], curves, **palette.line(variant), marker="o", markersize=3)
        axes[1].set(xlabel="Local epoch of round 1", ylabel="Pseudo-label accuracy (%)")
        caption += " Below: one unlabelled client in the first round."
    legend(figure, entries + canvas.unfinished_key(variants, "train"))
    return Drawing(f"test {metric.words} over training", caption, figure)


def by_problem(study: StudyResults, palette: Palette) -> Drawing | None:
    variants = chosen_variants(study)
    if not any(variant.has_curves("train") for variant in variants):
        return None
    compared, metric = comparisons(study), drawn_metric(study)
    figure, axes = canvas.grid(len(compared), PANELS_ACROSS)
    entries: dict[str, Artist] = {}
    drawn: list[VariantResults] = []
    for panel, comparison in zip(axes, compared, strict=True):
        lines = draw_curves(panel, comparison.variants, metric, palette)
        entries |= {row_name(variant): line for variant, line in lines.items()}
        entries |= {name: line for line, name in draw_target(panel, study, metric)}
        drawn += lines
        panel.set(title=canvas.short(comparison.problem.name, 34), xlabel=round_name(variants))
    for panel in axes[::PANELS_ACROSS]:
        panel.set(ylabel=f"Test {metric.words} (%)")
    key = [(line, name) for name, line in entries.items()]
    legend(figure, key + canvas.unfinished_key(variants, "train"))
    troubles = [f" {variant.label}: {variant.trouble}." for variant in variants if variant.trouble]
    caption = curves_caption(drawn) + "".join(troubles)
    return Drawing(f"test {metric.words} in each problem", caption, figure)


def row_name(variant: VariantResults) -> str:
    hidden = variant.own_overrides
    return f"{variant.entry.row} ({hidden})" if hidden else variant.entry.row


def drawn_metric(study: StudyResults) -> Metric:
    """Return the study's metric if the runs have a curve of it, and else accuracy."""
    is_measured = any(len(variant[study.metric.column]) for variant in study.variants)
    return study.metric if study.metric.curve and is_measured else ACCURACY


def round_name(variants: list[VariantResults]) -> str:
    names = {variant.entry.round_name for variant in variants}
    return names.pop() if len(names) == 1 else "Round"


def draw_curves(
    axes: Axes, variants: list[VariantResults], metric: Metric, palette: Palette
) -> dict[VariantResults, Artist]:
    lines: dict[VariantResults, Artist] = {}
    for variant in variants:
        style = palette.line(variant)
        if variant.has_curves("train"):
            lines[variant] = accuracy_lines(axes, variant, "train", column=metric.curve, **style)
        elif variant.seeds("finished") and len(final := values(variant, metric)):
            level = 100 * final.mean() / metric.scale
            lines[variant] = axes.axhline(level, color=style["color"], linestyle=(0, (5, 2)))
    return lines


def draw_target(axes: Axes, study: StudyResults, metric: Metric) -> list[tuple[Artist, str]]:
    if study.target is None or metric is not ACCURACY:
        return []
    line = axes.axhline(100 * study.target, color=canvas.INK, linestyle=":", linewidth=0.9)
    return [(line, f"Our target, {target_words(study)}")]


def curves_caption(drawn: list[VariantResults]) -> str:
    if all(variant.has_curves("train") for variant in drawn):
        return canvas.BAND
    return f"{canvas.BAND} A level line is a method that ends with its warm-up."


def warmup(study: StudyResults, palette: Palette) -> Drawing | None:
    variants = [variant for variant in chosen_variants(study) if variant.has_curves("warmup")]
    if not variants:
        return None
    mixes = any(variant.mixing_epochs for variant in variants)
    figure, axes = panels(2 if mixes else 1, 1.7, sharex=True, sharey=True)
    entries = []
    for variant in variants:
        style = palette.line(variant)
        name = f"The warm-up of {named(variant)}" if variant.entry.rounds else named(variant)
        entries.append((accuracy_lines(axes[0], variant, "warmup", **style), name))
        if mixes:
            accuracy_lines(axes[1], variant, "warmup", variant.mixing_epochs, **style)
    axes[0].set(ylabel="Test accuracy (%)")
    axes[-1].set(xlabel="Warm-up epoch")
    zoom(axes[0])
    caption = canvas.BAND
    if mixes:
        axes[0].set(title="Throughout")
        axes[1].set(title="At mixing epochs only", ylabel="Test accuracy (%)")
        caption = f"As in CBAFed's Figure 2, the lower panel shows the mixing epochs. {caption}"
    legend(figure, entries + canvas.unfinished_key(variants, "warmup"))
    return Drawing("supervised warm-up", caption, figure)


def zoom(axes: Axes) -> None:
    """Cut off the first tenth of a rise from random weights, which would squeeze all the rest."""
    lines = [np.asarray(line.get_ydata()) for line in axes.lines]
    lowest = min(line[math.ceil((len(line) - 1) / 10) :].min() for line in lines)
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom=max(bottom, lowest - 0.15 * (top - lowest)))


def relabellings(variants: list[VariantResults]) -> dict[VariantResults, pd.DataFrame]:
    """Return labellings × seeds, for the variants that label a client several times in round 1."""
    array, found = ARRAYS["relabelling"], {}
    for variant in (each for each in variants if "relabelling" in each.entry.outputs):
        by_seed = {seed: pd.Series(arrays[array]) for seed, arrays in variant.details(array)}
        curves = pd.DataFrame(by_seed)
        if len(curves) > 1:
            found[variant] = 100 * curves.set_axis(range(1, len(curves) + 1))
    return found
