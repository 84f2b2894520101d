"""Draws the forest plot of each method against the baseline."""

from matplotlib.ticker import MaxNLocator

from fedrepro.analysis.comparison import Difference, study_comparisons
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import Drawing
from fedrepro.analysis.figures.labels import wrap
from fedrepro.analysis.figures.lines import draw_estimate
from fedrepro.analysis.figures.outcomes import row_names
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.study_results import StudyResults, VariantResults
from fedrepro.analysis.tables import notes, phrases


def forest(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw each method's difference from the baseline with its interval, in a row of its own."""
    differences = measured_differences(study)
    if not differences:
        return None
    metric = study.metric
    names = row_names(list(differences))
    figure, [axes] = canvas.panels(1, canvas.height_for_rows(names))
    axes.axvline(0, color=canvas.INK, linewidth=0.8)
    for row, (variant, difference) in enumerate(differences.items()):
        steady = difference.steady if metric.steady else None
        draw_estimate(axes, row, difference.estimate, steady, palette.colour(variant))
    canvas.name_rows(axes, names)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=canvas.TICK_STEPS))
    canvas.compact_ticks(axes.xaxis)
    axes.set(xlabel=wrap(f"Difference in {metric.words}{metric.in_units}", 32))

    caption = notes.on_differences(study)
    if metric.steady:
        caption += f" The grey line below each is for {metric.steady.words}."
    baseline = phrases.baseline_name(study_comparisons(study))
    return Drawing(f"{metric.words} against {baseline}", caption, figure)


def measured_differences(study: StudyResults) -> dict[VariantResults, Difference]:
    """Return the difference of each variant that shares an ended seed with its baseline."""
    differences = {}
    for comparison in study_comparisons(study):
        if not comparison.baseline:
            continue
        for difference in comparison.against(comparison.baseline):
            if difference.row.variant and difference.estimate.n:
                differences[difference.row.variant] = difference
    return differences
