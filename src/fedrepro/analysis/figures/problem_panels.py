"""Lays out and labels the figures that have a panel of curves for each of a study's problems."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedrepro.analysis.comparison import chosen_variants, study_comparisons
from fedrepro.analysis.exhibits.figures import series_name
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.labels import fitted_names, wrap
from fedrepro.analysis.figures.legends import Series
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.study_results import StudyResults, VariantResults

PANELS_PER_ROW = 3


def problem_panels(
    study: StudyResults, ylabel: str
) -> tuple[Figure, dict[Axes, list[VariantResults]]]:
    """Return a figure, and for each problem a labelled panel with the variants that it shows."""
    compared = study_comparisons(study)
    if len(study.entry.problems) == 1:
        figure, axes = canvas.panels()
    else:
        figure, axes = canvas.panel_grid(len(compared), PANELS_PER_ROW)
    names = [comparison.problem.name for comparison in compared]
    xlabel = rounds_label(chosen_variants(study))
    variants_by_panel = {}
    for panel, title, comparison in zip(axes, fitted_names(names, 30), compared, strict=True):
        panel.set(title=title, xlabel=xlabel)
        variants_by_panel[panel] = comparison.variants
    for leftmost in axes[::PANELS_PER_ROW]:
        leftmost.set(ylabel=wrap(ylabel, 26))
    return figure, variants_by_panel


def rounds_label(variants: list[VariantResults]) -> str:
    """Return what these variants call a round, if they all agree on that."""
    names = {variant.entry.round_name for variant in variants}
    return names.pop() if len(names) == 1 else "Round"


def shared_series(variants: list[VariantResults], palette: Palette) -> list[Series]:
    """Return one series for each method, however many problems have it."""
    looks = {}
    for variant in variants:
        looks[series_name(variant.entry, variant.problem)] = palette.look(variant)
    return [Series(name, look) for name, look in looks.items()]


def note_on_unfinished_runs(variants: list[VariantResults]) -> str:
    """Say which runs have not finished, which a legend for several problems cannot."""
    notes = [
        f"{variant.label}: {variant.unfinished_text}."
        for variant in variants
        if variant.unfinished_text
    ]
    return " ".join(notes)
