"""Draws the figures that show one number for each run: costs, last-round accuracy and sweeps."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from fedrepro.analysis import metrics, papers
from fedrepro.analysis.comparison import chosen_variants, shown_values
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import INK, Drawing
from fedrepro.analysis.figures.labels import fitted_names, wrap
from fedrepro.analysis.figures.legends import LegendEntry, Series, add_legend, variant_series
from fedrepro.analysis.figures.lines import BAND_NOTE, Curves, unfinished_entry
from fedrepro.analysis.figures.looks import Look, ordered_looks
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.study_results import StudyResults, VariantResults
from fedrepro.analysis.tables import notes, phrases
from fedrepro.analysis.tables.cells import reached_cell
from fedrepro.analysis.text import sentences

DOTS_NOTE = "A dot is a seed, and a black stroke the mean."
RINGS_NOTE = "A ring is a run that never reached the target."
COST_METRICS = {
    "Rounds": metrics.ROUNDS_TO_TARGET,
    "Steady rounds": metrics.STEADY_ROUNDS,
    "Client trainings": metrics.CLIENT_TRAININGS,
    "Loss reports": metrics.LOSS_REPORTS,
}
SWEEP_METRICS = {
    "Rounds to target": metrics.ROUNDS_TO_TARGET,
    "Steady rounds\nto target": metrics.STEADY_ROUNDS,
    "Mean accuracy,\nall rounds (%)": metrics.MEAN_ACCURACY,
    "Test accuracy,\nlast round (%)": metrics.ACCURACY,
    "Validation accuracy,\nlast round (%)": metrics.VALIDATION_ACCURACY,
}


def cost_to_target(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw a panel for each cost of reaching the target, and a last one for the early accuracy."""
    variants = variants_with(metrics.ROUNDS_TO_TARGET, study)
    if not variants:
        return None
    problems = phrases.problems_in(study)
    colours = [palette.colour(variant) for variant in variants]
    names = []
    for name, variant in zip(row_names(variants, 30), variants, strict=True):
        names.append(f"{name}\n{reached_cell(variant)} reached")
    height = canvas.height_for_rows(names)
    figure, axes = canvas.panels(len(COST_METRICS) + 1, height, wide=True, sharey=True)
    *cost_panels, accuracy_panel = axes
    for panel, (heading, metric) in zip(cost_panels, COST_METRICS.items(), strict=True):
        draw_seeds(panel, variants, colours, metric)
        panel.set(xlabel=f"{heading}\nto target")
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    draw_seeds(accuracy_panel, variants, colours, metrics.EARLY_ACCURACY)
    accuracy_panel.set(xlabel=f"Accuracy over\n{phrases.early_rounds(problems)} (%)")
    canvas.name_rows(axes[0], names)
    caption = sentences(
        DOTS_NOTE,
        RINGS_NOTE,
        notes.on_censoring(problems),
        notes.on_lost_runs([study]),
        notes.on_global_model(study),
    )
    return Drawing(f"cost to reach our target of {phrases.target_accuracy(study)}", caption, figure)


def last_round(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw each run's accuracy after the last round, beside the published value."""
    variants = variants_with(metrics.ACCURACY, study)
    if len(variants) < 2:
        return None
    names = row_names(variants)
    colours = [palette.colour(variant) for variant in variants]
    figure, [axes] = canvas.panels(1, canvas.height_for_rows(names))
    draw_seeds(axes, variants, colours, metrics.ACCURACY)
    canvas.name_rows(axes, names)
    axes.set(xlabel="Test accuracy (%)")
    dot = Line2D([], [], color="#888888", marker="o", linestyle="", markersize=4)
    stroke = Line2D([], [], color=INK, marker="|", linestyle="", markersize=11, markeredgewidth=1.6)
    extras = [LegendEntry(dot, "A seed"), LegendEntry(stroke, "Mean")]
    extras += draw_published(axes, study, variants)
    add_legend(figure, series=[], extras=extras)
    caption = sentences(DOTS_NOTE, notes.on_lost_runs([study]), notes.on_global_model(study))
    return Drawing("accuracy after the last round", caption, figure)


def models_sent(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw a bar for the models that each method's clients send in a round."""
    variants = variants_with(metrics.MODELS_SENT, study)
    if len(variants) < 2:
        return None
    full_names = [variant.name for variant in variants]
    names = fitted_names(full_names)
    counts = [variant.outcomes(metrics.MODELS_SENT).mean() for variant in variants]
    colours = [palette.colour(variant) for variant in variants]
    figure, [axes] = canvas.panels(1, canvas.height_for_rows(names))
    bars = axes.barh(range(len(counts)), counts, height=0.6, color=colours)
    axes.bar_label(bars, fmt="%.3g", padding=3)
    canvas.name_rows(axes, names)
    axes.set(xlabel="Models sent per round", xmargin=0.12)
    caption = "A client that trains twice in a round sends two models."
    return Drawing("communication", caption, figure)


def sweep(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw the curve of each swept value, and below the curves a panel for each outcome."""
    variants = study.variants
    if not any(variant.seeds("finished") or len(variant.unfinished) for variant in variants):
        return None
    outcomes = sweep_outcomes(study)
    figure, [top] = canvas.panels(1, 2.7 + 0.2 * len(variants), wide=True)
    if outcomes:
        heights = [1.7, 0.2 + 0.2 * len(variants)]
        grid = figure.add_gridspec(2, len(outcomes), height_ratios=heights)
    else:
        grid = figure.add_gridspec(1, 1)
    top.set_subplotspec(grid[0, :])
    looks = ordered_looks(len(variants))
    series = draw_swept_curves(top, variants, looks)
    extras = unfinished_entry(variants, "train") or unfinished_entry(variants, "warmup")

    swept_values = [variant.sweep_text for variant in variants]
    names = fitted_names(swept_values)
    colours = [look.colour for look in looks]
    for column, (heading, metric) in enumerate(outcomes.items()):
        axes = figure.add_subplot(grid[1, column], xlabel=heading)
        draw_seeds(axes, variants, colours, metric)
        canvas.name_rows(axes, names)
        names = [""] * len(names)  # Only the first panel names the rows.
        if metric is metrics.ACCURACY:
            extras += draw_published(axes, study, variants)

    entry = variants[0].entry
    swept_settings = ", ".join(entry.sweep)
    add_legend(figure, series, extras, title=swept_settings)
    caption = sweep_caption(study, has_rings=metrics.ROUNDS_TO_TARGET in outcomes.values())
    return Drawing(f"sweep of {swept_settings} in {entry.title}", caption, figure)


def sweep_outcomes(study: StudyResults) -> dict[str, Metric]:
    """Return the outcomes that the runs have, by heading. The study's metric is always tried."""
    candidates = dict(SWEEP_METRICS)
    if study.metric not in candidates.values():
        candidates[wrap(study.metric.heading, 18)] = study.metric
    outcomes = {}
    for heading, metric in candidates.items():
        if any(len(variant[metric.column]) for variant in study.variants):
            outcomes[heading] = metric
    return outcomes


def sweep_caption(study: StudyResults, has_rings: bool) -> str:
    parts = [BAND_NOTE, DOTS_NOTE]
    if has_rings:
        parts.append(RINGS_NOTE)
    overrides = study.variants[0].own_overrides
    if overrides:
        parts.append(f"All have {overrides}.")
    parts.append(notes.on_lost_runs([study], [metrics.ACCURACY, study.metric]))
    parts.append(notes.on_global_model(study))
    return sentences(*parts)


def draw_swept_curves(
    axes: Axes, variants: list[VariantResults], looks: list[Look]
) -> list[Series]:
    """Draw each variant's accuracy in the last phase that it came to, and return the series."""
    series = []
    for variant, look in zip(variants, looks, strict=True):
        if variant.has_curves(variant.phase):
            Curves.in_per_cent(variant, variant.phase).draw(axes, look)
            series.append(variant_series(variant.sweep_text, variant, look))
    has_rounds = any(variant.phase == "train" for variant in variants)
    xlabel = "Round" if has_rounds else "Warm-up epoch"
    axes.set(xlabel=xlabel, ylabel="Test accuracy (%)")
    return series


def variants_with(metric: Metric, study: StudyResults) -> list[VariantResults]:
    """Return the variants that have a value of this metric for some seed."""
    return [variant for variant in chosen_variants(study) if len(variant.outcomes(metric))]


def row_names(variants: list[VariantResults], characters: int = 22) -> list[str]:
    """Name each variant, with any of its runs that have not finished on a line below."""
    full_names = [variant.name for variant in variants]
    names = fitted_names(full_names, characters)
    for row, variant in enumerate(variants):
        if variant.unfinished_text:
            names[row] += "\n" + wrap(f"({variant.unfinished_text})", characters)
    return names


def draw_seeds(
    axes: Axes, variants: list[VariantResults], colours: list[str], metric: Metric
) -> None:
    """Draw a row for each variant, with a dot for each seed and a stroke for their mean."""
    for row, (variant, colour) in enumerate(zip(variants, colours, strict=True)):
        outcomes = variant.outcomes(metric)
        if outcomes.empty:
            continue
        if metric.reached:
            reached = variant[metric.reached][outcomes.index]
            faces = [colour if has_reached else "white" for has_reached in reached]
        else:
            faces = [colour] * len(outcomes)
        # The seeds are spread evenly inside the row, so that equal values do not hide each other.
        heights = row + np.linspace(-0.3, 0.3, len(outcomes) + 2)[1:-1]
        axes.scatter(outcomes, heights, s=14, c=faces, edgecolors=colour, linewidth=0.8, zorder=3)
        mean = shown_values(variant, metric).mean()
        axes.vlines(mean, row - 0.36, row + 0.36, INK, linewidth=1.5, zorder=2)
    is_count = bool(metric.reached)
    ticks = MaxNLocator("auto", integer=is_count, steps=canvas.TICK_STEPS, min_n_ticks=1)
    axes.xaxis.set_major_locator(ticks)
    axes.margins(x=0.08)
    canvas.compact_ticks(axes.xaxis)


def draw_published(
    axes: Axes, study: StudyResults, variants: list[VariantResults]
) -> list[LegendEntry]:
    """Draw a cross at each published accuracy. Return the legend's entry, if there are any."""
    published = [papers.printed_for_variant(study, variant) for variant in variants]
    if np.isnan(published).all():
        return []
    rows = range(len(published))
    crosses = axes.scatter(published, rows, s=26, c=INK, marker="x", linewidth=1.1, zorder=4)
    return [LegendEntry(crosses, f"Published, {papers.DATASETS[study.entry.paper_dataset]}")]
