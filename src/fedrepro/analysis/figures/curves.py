"""Draws the test accuracy over the rounds, and over the epochs of a supervised warm-up."""

from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fedrepro.analysis.comparison import chosen_variants, shown_values
from fedrepro.analysis.figures import canvas, lines
from fedrepro.analysis.figures.canvas import Drawing
from fedrepro.analysis.figures.legends import LegendEntry, add_legend, variant_series
from fedrepro.analysis.figures.lines import BAND_NOTE, Curves
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.figures.problem_panels import (
    note_on_unfinished_runs,
    problem_panels,
    rounds_label,
    shared_series,
)
from fedrepro.analysis.metrics import ACCURACY, AUC, BALANCED_ACCURACY, Metric
from fedrepro.analysis.study_results import StudyResults, VariantResults
from fedrepro.analysis.tables import notes, phrases
from fedrepro.analysis.text import sentences
from fedrepro.declarations import ARRAYS


def accuracy(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw each method's test score over the rounds.

    If a method labels a client several times in round 1, a second panel shows how well.
    """
    variants = chosen_variants(study)
    if not any(variant.has_curves("train") for variant in variants):
        return None
    metric = drawn_metric(study)
    precisions = relabelling_precisions(variants)
    panel_count = 2 if precisions else 1
    figure, axes = canvas.panels(panel_count)

    drawn = draw_curves(axes[0], variants, metric, palette)
    target_entry = draw_target(axes[0], study, metric)
    axes[0].set(xlabel=rounds_label(variants), ylabel=f"Test {metric.words} (%)")
    if any(starts_untrained(variant) for variant in variants):
        crop_early_rise(axes[0])
    caption = curves_caption(study, drawn)

    if precisions:
        for variant, curves in precisions.items():
            lines.draw_band(axes[1], curves, palette.look(variant))
        axes[1].set(xlabel="Local epoch of round 1", ylabel="Pseudo-label accuracy (%)")
        caption += " Below: one unlabelled client in the first round."
    series = [variant_series(variant.name, variant, palette.look(variant)) for variant in drawn]
    add_legend(figure, series, target_entry + lines.unfinished_entry(variants, "train"))
    return Drawing(f"test {metric.words} over training", caption, figure)


def by_problem(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw each method's test score over the rounds, with a panel for each problem."""
    variants = chosen_variants(study)
    if not any(variant.has_curves("train") for variant in variants):
        return None
    metric = drawn_metric(study)
    figure, variants_by_panel = problem_panels(study, f"Test {metric.words} (%)")
    drawn = []
    for panel, panel_variants in variants_by_panel.items():
        drawn += draw_curves(panel, panel_variants, metric, palette)
        target_entry = draw_target(panel, study, metric)
    extras = target_entry + lines.unfinished_entry(variants, "train")
    add_legend(figure, shared_series(drawn, palette), extras)
    caption = sentences(curves_caption(study, drawn), note_on_unfinished_runs(variants))
    return Drawing(f"test {metric.words} in each problem", caption, figure)


def warmup(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw the test accuracy over a supervised warm-up, and below at its mixing epochs, if any."""
    variants = [variant for variant in chosen_variants(study) if variant.has_curves("warmup")]
    if not variants:
        return None
    has_mixing = any(variant.mixing_epochs for variant in variants)
    panel_count = 2 if has_mixing else 1
    figure, axes = canvas.panels(panel_count, 1.7, sharex=True, sharey=True)
    series = []
    for variant in variants:
        look = palette.look(variant)
        curves = Curves.in_per_cent(variant, "warmup")
        curves.draw(axes[0], look)
        if has_mixing:
            curves.at(variant.mixing_epochs).draw(axes[1], look)
        name = f"The warm-up of {variant.name}" if variant.entry.rounds else variant.name
        series.append(variant_series(name, variant, look))
    axes[0].set(ylabel="Test accuracy (%)")
    axes[-1].set(xlabel="Warm-up epoch")
    crop_early_rise(axes[0])

    caption = BAND_NOTE
    if has_mixing:
        axes[0].set(title="Throughout")
        axes[1].set(title="At mixing epochs only", ylabel="Test accuracy (%)")
        source = ", as in CBAFed's Figure 2" if study.entry.paper == "cbafed" else ""
        caption = f"The lower panel shows the mixing epochs{source}. {caption}"
    add_legend(figure, series, lines.unfinished_entry(variants, "warmup"))
    return Drawing("supervised warm-up", caption, figure)


def drawn_metric(study: StudyResults) -> Metric:
    """Return the test score that the study's metric is made from, and else accuracy."""
    for metric in (BALANCED_ACCURACY, AUC):
        is_measured = any(len(variant[metric.column]) for variant in study.variants)
        if metric.curve == study.metric.curve and is_measured:
            return metric
    return ACCURACY


def draw_curves(
    axes: Axes, variants: list[VariantResults], metric: Metric, palette: Palette
) -> list[VariantResults]:
    """Draw those of the variants that have something to show, and return them.

    A variant that ends with its warm-up is a level line.
    """
    drawn = []
    for variant in variants:
        look = palette.look(variant)
        last_scores = shown_values(variant, metric)
        if variant.has_curves("train"):
            Curves.in_per_cent(variant, "train", metric.curve).draw(axes, look)
            drawn.append(variant)
        elif variant.seeds("finished") and not last_scores.empty:
            lines.draw_level(axes, 100 * last_scores.mean() / metric.scale, look)
            drawn.append(variant)
    return drawn


def draw_target(axes: Axes, study: StudyResults, metric: Metric) -> list[LegendEntry]:
    """Draw the study's target on a panel of accuracy. Return its legend's entry, if it has one."""
    if study.target is None or metric is not ACCURACY:
        return []
    line = axes.axhline(100 * study.target, **lines.TARGET_STYLE)
    return [LegendEntry(line, f"Our target, {phrases.target_accuracy(study)}")]


def curves_caption(study: StudyResults, drawn: list[VariantResults]) -> str:
    caption = BAND_NOTE
    if not all(variant.has_curves("train") for variant in drawn):
        caption += " A level line is a method that ends with its warm-up."
    return sentences(caption, notes.on_global_model(study))


def starts_untrained(variant: VariantResults) -> bool:
    """Return whether an upper bound starts from random weights, where its rivals have a warm-up."""
    return variant.entry.role == "upper bound" and not variant.entry.has_warmup


def crop_early_rise(axes: Axes) -> None:
    """Cut off the first tenth of a rise from random weights, which would squeeze all the rest."""
    minima = []
    for line in axes.lines:
        curve = np.asarray(line.get_ydata())
        if len(curve):
            first_tenth = ceil((len(curve) - 1) / 10)
            minima.append(curve[first_tenth:].min())
    lowest = min(minima)
    bottom, top = axes.get_ylim()
    margin = 0.15 * (top - lowest)
    axes.set_ylim(bottom=max(bottom, lowest - margin))


def relabelling_precisions(variants: list[VariantResults]) -> dict[VariantResults, pd.DataFrame]:
    """Return labellings × seeds, for the variants that label a client several times in round 1."""
    array = ARRAYS["relabelling"]
    precisions = {}
    for variant in variants:
        if "relabelling" not in variant.entry.outputs:
            continue
        by_seed = {seed: pd.Series(arrays[array]) for seed, arrays in variant.arrays_by_seed(array)}
        curves = pd.DataFrame(by_seed)
        if len(curves) > 1:
            epochs = range(1, len(curves) + 1)
            precisions[variant] = 100 * curves.set_axis(epochs)
    return precisions
