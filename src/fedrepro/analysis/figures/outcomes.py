"""One number a run, shown seed by seed: costs, last-round accuracy and sweeps."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from fedrepro.analysis import metrics, papers
from fedrepro.analysis.comparison import chosen_variants, values
from fedrepro.analysis.figures import canvas, lines
from fedrepro.analysis.figures.canvas import (
    INK,
    STEPS,
    Drawing,
    height_for,
    name_rows,
    panels,
    short,
)
from fedrepro.analysis.figures.labels import wrapped
from fedrepro.analysis.figures.legends import Key, Series, legend, lost_runs
from fedrepro.analysis.figures.lines import BAND, Curves
from fedrepro.analysis.figures.looks import Look, ordered_looks
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables import words
from fedrepro.analysis.text import sentences

DOTS = "A dot is a seed, and a black stroke the mean."
RINGS = "A ring is a run that never reached the target."
COSTS = {
    "Rounds": metrics.ROUNDS_TO_TARGET,
    "Steady rounds": metrics.STEADY_ROUNDS,
    "Client trainings": metrics.CLIENT_TRAININGS,
    "Loss reports": metrics.LOSS_REPORTS,
}
OF_A_SWEEP = {
    "Rounds to target": metrics.ROUNDS_TO_TARGET,
    "Steady rounds\nto target": metrics.STEADY_ROUNDS,
    "Mean accuracy,\nall rounds (%)": metrics.MEAN_ACCURACY,
    "Test accuracy,\nlast round (%)": metrics.ACCURACY,
    "Validation accuracy,\nlast round (%)": metrics.VALIDATION_ACCURACY,
}


def having(study: StudyResults, metric: Metric) -> list[VariantResults]:
    return [variant for variant in chosen_variants(study) if len(variant.outcomes(metric))]


def row_names(variants: list[VariantResults], characters: int = 22) -> list[str]:
    """Name each variant, with any of its runs that have not finished on a line below."""
    names = wrapped([variant.name for variant in variants], characters)
    for row, variant in enumerate(variants):
        if variant.trouble:
            names[row] += "\n" + short(f"({variant.trouble})", characters)
    return names


def cost_to_target(study: StudyResults, palette: Palette) -> Drawing | None:
    if not (variants := having(study, metrics.ROUNDS_TO_TARGET)):
        return None
    names = [
        f"{name}\n{words.reached(variant)} reached"
        for name, variant in zip(row_names(variants, 30), variants, strict=True)
    ]
    figure, axes = panels(len(COSTS) + 1, height_for(names), wide=True, sharey=True)
    colours = [palette.colour(variant) for variant in variants]
    for panel, (name, metric) in zip(axes, COSTS.items(), strict=False):
        dots(panel, variants, colours, metric)
        panel.set(xlabel=f"{name}\nto target")
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    dots(axes[-1], variants, colours, metrics.EARLY_ACCURACY)
    axes[-1].set(xlabel=f"Accuracy over\n{words.early_words([study])} (%)")
    name_rows(axes[0], names)
    title = f"cost to reach our target of {words.target_words(study)}"
    censoring = words.censoring_words(words.problems_in([study]))
    caption = sentences(
        DOTS, RINGS, censoring, words.lost_words([study]), words.global_model_words(study)
    )
    return Drawing(title, caption, figure)


def last_round(study: StudyResults, palette: Palette) -> Drawing | None:
    variants = having(study, metrics.ACCURACY)
    if len(variants) < 2:
        return None
    names = row_names(variants)
    figure, (axes,) = panels(1, height_for(names))
    dots(axes, variants, [palette.colour(variant) for variant in variants], metrics.ACCURACY)
    name_rows(axes, names)
    axes.set(xlabel="Test accuracy (%)")
    keys = [
        Key(Line2D([], [], color="#888888", marker="o", linestyle="", markersize=4), "A seed"),
        Key(Line2D([], [], color=INK, marker="|", linestyle="", markersize=11, mew=1.6), "Mean"),
    ]
    legend(figure, [], keys + published(axes, study, variants))
    caption = sentences(DOTS, words.lost_words([study]), words.global_model_words(study))
    return Drawing("accuracy after the last round", caption, figure)


def models_sent(study: StudyResults, palette: Palette) -> Drawing | None:
    variants = having(study, metrics.MODELS_SENT)
    if len(variants) < 2:
        return None
    names = wrapped([variant.name for variant in variants])
    figure, (axes,) = panels(1, height_for(names))
    counts = [variant.outcomes(metrics.MODELS_SENT).mean() for variant in variants]
    bars = axes.barh(range(len(counts)), counts, 0.6, color=list(map(palette.colour, variants)))
    axes.bar_label(bars, fmt="%.3g", padding=3)
    name_rows(axes, names)
    axes.set(xlabel="Models sent per round", xmargin=0.12)
    return Drawing(
        "communication", "A client that trains twice in a round sends two models.", figure
    )


def sweep(study: StudyResults, palette: Palette) -> Drawing | None:
    variants = study.variants
    if not any(variant.seeds("finished") or len(variant.unfinished) for variant in variants):
        return None
    columns = sweep_columns(study)
    figure, (top,) = panels(1, 2.7 + 0.2 * len(variants), wide=True)
    heights = [1.7, 0.2 + 0.2 * len(variants)] if columns else [1]
    grid = figure.add_gridspec(len(heights), len(columns) or 1, height_ratios=heights)
    top.set_subplotspec(grid[0, :])
    looks = ordered_looks(len(variants))
    series = swept_curves(top, variants, looks)
    keys = lines.unfinished_key(variants, "train") or lines.unfinished_key(variants, "warmup")
    names = wrapped([variant.swept for variant in variants])
    for index, (heading, metric) in enumerate(columns.items()):
        axes = figure.add_subplot(grid[1, index], xlabel=heading)
        dots(axes, variants, [look.colour for look in looks], metric)
        name_rows(axes, names if index == 0 else [""] * len(names))
        if metric is metrics.ACCURACY:
            keys += published(axes, study, variants)
    first = variants[0]
    setting = ", ".join(first.entry.sweep)
    legend(figure, series, keys, setting)
    rings = RINGS if metrics.ROUNDS_TO_TARGET in columns.values() else ""
    overrides = f"All have {first.own_overrides}." if first.own_overrides else ""
    lost = words.lost_words([study], [metrics.ACCURACY, study.metric])
    caption = sentences(BAND, DOTS, rings, overrides, lost, words.global_model_words(study))
    return Drawing(f"sweep of {setting} in {first.entry.title}", caption, figure)


def sweep_columns(study: StudyResults) -> dict[str, Metric]:
    """Return the outcomes that the runs have, by heading. The study's metric is always tried."""
    wanted = dict(OF_A_SWEEP)
    if study.metric not in wanted.values():
        wanted[short(study.metric.heading, 18)] = study.metric
    return {
        heading: metric
        for heading, metric in wanted.items()
        if any(len(variant[metric.column]) for variant in study.variants)
    }


def swept_curves(axes: Axes, variants: list[VariantResults], looks: list[Look]) -> list[Series]:
    series = []
    for variant, look in zip(variants, looks, strict=True):
        if variant.has_curves(variant.phase):
            Curves.in_per_cent(variant, variant.phase).draw(axes, look)
            series.append(Series(variant.swept, look, lost_runs(variant)))
    has_rounds = any(variant.phase == "train" for variant in variants)
    axes.set(xlabel="Round" if has_rounds else "Warm-up epoch", ylabel="Test accuracy (%)")
    return series


def dots(axes: Axes, variants: list[VariantResults], colours: list[str], metric: Metric) -> None:
    for row, (variant, colour) in enumerate(zip(variants, colours, strict=True)):
        outcomes = variant.outcomes(metric)
        if outcomes.empty:
            continue
        faces = [colour] * len(outcomes)
        if metric.reached:
            faces = [colour if got else "white" for got in variant[metric.reached][outcomes.index]]
        offsets = np.linspace(-0.3, 0.3, len(outcomes) + 2)[1:-1]
        axes.scatter(outcomes, row + offsets, 14, faces, edgecolors=colour, lw=0.8, zorder=3)
        mean = values(variant, metric).mean()
        axes.vlines(mean, row - 0.36, row + 0.36, INK, linewidth=1.5, zorder=2)
    is_count = bool(metric.reached)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=is_count, steps=STEPS, min_n_ticks=1))
    axes.margins(x=0.08)
    canvas.compact_ticks(axes.xaxis)


def published(axes: Axes, study: StudyResults, variants: list[VariantResults]) -> list[Key]:
    printed = [papers.published(study, variant) for variant in variants]
    if np.isnan(printed).all():
        return []
    marks = axes.scatter(printed, range(len(printed)), 26, INK, marker="x", lw=1.1, zorder=4)
    return [Key(marks, f"Published, {papers.DATASETS[study.entry.paper_dataset]}")]
