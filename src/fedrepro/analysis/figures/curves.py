"""Accuracy over rounds, and over the epochs of a supervised warm-up."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedrepro.analysis.comparison import chosen_variants, comparisons, values
from fedrepro.analysis.exhibits.figures import series_name
from fedrepro.analysis.figures import canvas, lines
from fedrepro.analysis.figures.canvas import Drawing, panels
from fedrepro.analysis.figures.labels import wrapped
from fedrepro.analysis.figures.legends import Key, Series, legend, lost_runs, series_of
from fedrepro.analysis.figures.lines import BAND, Curves
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.metrics import ACCURACY, AUC, BALANCED_ACCURACY, Metric
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.words import global_model_words, target_words
from fedrepro.analysis.text import sentences
from fedrepro.declarations import ARRAYS

PANELS_ACROSS = 3


def accuracy(study: StudyResults, palette: Palette) -> Drawing | None:
    variants = chosen_variants(study)
    if not any(variant.has_curves("train") for variant in variants):
        return None
    metric = drawn_metric(study)
    precisions = relabellings(variants)
    figure, axes = panels(2 if precisions else 1)
    drawn = draw_curves(axes[0], variants, metric, palette)
    keys = draw_target(axes[0], study, metric)
    axes[0].set(xlabel=round_name(variants), ylabel=f"Test {metric.words} (%)")
    if any(map(starts_from_nothing, variants)):
        zoom(axes[0])
    caption = curves_caption(study, drawn)
    if precisions:
        for variant, curves in precisions.items():
            lines.band(axes[1], curves, palette.look(variant))
        axes[1].set(xlabel="Local epoch of round 1", ylabel="Pseudo-label accuracy (%)")
        caption += " Below: one unlabelled client in the first round."
    series = [series_of(variant, palette.look(variant)) for variant in drawn]
    legend(figure, series, keys + lines.unfinished_key(variants, "train"))
    return Drawing(f"test {metric.words} over training", caption, figure)


def starts_from_nothing(variant: VariantResults) -> bool:
    """An upper bound may start from random weights, where its rivals have had a warm-up."""
    return variant.entry.role == "upper bound" and not variant.entry.has_warmup


def by_problem(study: StudyResults, palette: Palette) -> Drawing | None:
    variants = chosen_variants(study)
    if not any(variant.has_curves("train") for variant in variants):
        return None
    metric = drawn_metric(study)
    figure, by_panel = problem_panels(study, f"Test {metric.words} (%)")
    drawn: list[VariantResults] = []
    for panel, in_panel in by_panel.items():
        drawn += draw_curves(panel, in_panel, metric, palette)
        keys = draw_target(panel, study, metric)
    legend(figure, shared_series(drawn, palette), keys + lines.unfinished_key(variants, "train"))
    caption = sentences(curves_caption(study, drawn), troubles(variants))
    return Drawing(f"test {metric.words} in each problem", caption, figure)


def problem_panels(
    study: StudyResults, ylabel: str
) -> tuple[Figure, dict[Axes, list[VariantResults]]]:
    """Return a labelled panel for each problem, with the variants that belong in it."""
    compared = comparisons(study)
    is_one = len(study.entry.problems) == 1
    figure, axes = panels() if is_one else canvas.grid(len(compared), PANELS_ACROSS)
    titles = wrapped([comparison.problem.name for comparison in compared], 30)
    xlabel = round_name(chosen_variants(study))
    by_panel = {}
    for panel, title, comparison in zip(axes, titles, compared, strict=True):
        panel.set(title=title, xlabel=xlabel)
        by_panel[panel] = comparison.variants
    for panel in axes[::PANELS_ACROSS]:
        panel.set(ylabel=canvas.short(ylabel, 26))
    return figure, by_panel


def shared_series(drawn: list[VariantResults], palette: Palette) -> list[Series]:
    """Return one series for each row, however many problems have it."""
    looks = {
        series_name(variant.entry, variant.problem): palette.look(variant) for variant in drawn
    }
    return [Series(name, look) for name, look in looks.items()]


def troubles(variants: list[VariantResults]) -> str:
    troubled = [variant for variant in variants if variant.trouble]
    return sentences(*(f"{variant.label}: {variant.trouble}." for variant in troubled))


def drawn_metric(study: StudyResults) -> Metric:
    """Return the test score that the study's metric is made from, and else accuracy."""
    for metric in (BALANCED_ACCURACY, AUC):
        is_measured = any(len(variant[metric.column]) for variant in study.variants)
        if metric.curve == study.metric.curve and is_measured:
            return metric
    return ACCURACY


def round_name(variants: list[VariantResults]) -> str:
    names = {variant.entry.round_name for variant in variants}
    return names.pop() if len(names) == 1 else "Round"


def draw_curves(
    axes: Axes, variants: list[VariantResults], metric: Metric, palette: Palette
) -> list[VariantResults]:
    """Draw those of the variants that have something to show, and return them."""
    drawn = []
    for variant in variants:
        finals = values(variant, metric)
        if variant.has_curves("train"):
            Curves.in_per_cent(variant, "train", metric.curve).draw(axes, palette.look(variant))
            drawn.append(variant)
        elif variant.seeds("finished") and len(finals):
            lines.level(axes, 100 * finals.mean() / metric.scale, palette.look(variant))
            drawn.append(variant)
    return drawn


def draw_target(axes: Axes, study: StudyResults, metric: Metric) -> list[Key]:
    if study.target is None or metric is not ACCURACY:
        return []
    line = axes.axhline(100 * study.target, **lines.TARGET)
    return [Key(line, f"Our target, {target_words(study)}")]


def curves_caption(study: StudyResults, drawn: list[VariantResults]) -> str:
    has_levels = not all(variant.has_curves("train") for variant in drawn)
    levels = "A level line is a method that ends with its warm-up." if has_levels else ""
    return sentences(BAND, levels, global_model_words(study))


def warmup(study: StudyResults, palette: Palette) -> Drawing | None:
    variants = [variant for variant in chosen_variants(study) if variant.has_curves("warmup")]
    if not variants:
        return None
    mixes = any(variant.mixing_epochs for variant in variants)
    figure, axes = panels(2 if mixes else 1, 1.7, sharex=True, sharey=True)
    series = []
    for variant in variants:
        look = palette.look(variant)
        curves = Curves.in_per_cent(variant, "warmup")
        curves.draw(axes[0], look)
        if mixes:
            curves.at(variant.mixing_epochs).draw(axes[1], look)
        name = f"The warm-up of {variant.name}" if variant.entry.rounds else variant.name
        series.append(Series(name, look, lost_runs(variant)))
    axes[0].set(ylabel="Test accuracy (%)")
    axes[-1].set(xlabel="Warm-up epoch")
    zoom(axes[0])
    caption = BAND
    if mixes:
        axes[0].set(title="Throughout")
        axes[1].set(title="At mixing epochs only", ylabel="Test accuracy (%)")
        source = ", as in CBAFed's Figure 2" if study.entry.paper == "cbafed" else ""
        caption = f"The lower panel shows the mixing epochs{source}. {caption}"
    legend(figure, series, lines.unfinished_key(variants, "warmup"))
    return Drawing("supervised warm-up", caption, figure)


def zoom(axes: Axes) -> None:
    """Cut off the first tenth of a rise from random weights, which would squeeze all the rest."""
    curves = [np.asarray(line.get_ydata()) for line in axes.lines]
    lowest = min(curve[math.ceil((len(curve) - 1) / 10) :].min() for curve in curves if len(curve))
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom=max(bottom, lowest - 0.15 * (top - lowest)))


def relabellings(variants: list[VariantResults]) -> dict[VariantResults, pd.DataFrame]:
    """Return labellings × seeds, for the variants that label a client several times in round 1."""
    array = ARRAYS["relabelling"]
    found = {}
    for variant in (variant for variant in variants if "relabelling" in variant.entry.outputs):
        by_seed = {seed: pd.Series(arrays[array]) for seed, arrays in variant.details(array)}
        curves = pd.DataFrame(by_seed)
        if len(curves) > 1:
            found[variant] = 100 * curves.set_axis(range(1, len(curves) + 1))
    return found
