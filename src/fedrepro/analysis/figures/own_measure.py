"""Draws the column that a study names as its `metric`, over the rounds."""

from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes

from fedrepro.analysis.comparison import chosen_variants
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import Drawing
from fedrepro.analysis.figures.labels import wrap
from fedrepro.analysis.figures.legends import add_legend
from fedrepro.analysis.figures.lines import BAND_NOTE, Curves, unfinished_entry
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.figures.problem_panels import (
    note_on_unfinished_runs,
    problem_panels,
    shared_series,
)
from fedrepro.analysis.study_results import StudyResults, VariantResults
from fedrepro.analysis.tables import notes
from fedrepro.analysis.text import sentences
from fedrepro.columns import TESTED


def own_measure(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw the study's column over the rounds, or its total so far if the metric is a sum."""
    variants = chosen_variants(study)
    if not any(variant.has_curves("train") for variant in variants):
        return None
    metric_setting = study.entry.settings["metric"]
    column = metric_setting["column"]
    is_summed = metric_setting["over"] == "sum"
    ylabel = f"{column}, summed so far" if is_summed else column
    figure, variants_by_panel = problem_panels(study, ylabel)
    drawn = []
    for panel, panel_variants in variants_by_panel.items():
        for variant in panel_variants:
            curves = curves_of(variant, column, is_summed)
            if not curves.is_empty:
                curves.draw(panel, palette.look(variant))
                drawn.append(variant)
        if panel.lines:
            canvas.compact_ticks(panel.yaxis)
        else:
            write_in_empty_panel(panel, f"No run has recorded {column}.")
    add_legend(figure, shared_series(drawn, palette), unfinished_entry(drawn, "train"))

    title = f"{column} over training"
    if not drawn:
        return Drawing(title, f"No run has recorded {column} in its rounds.", figure)
    caption = sentences(
        BAND_NOTE,
        notes.on_direction(study.metric),
        notes.on_global_model(study, study.metric),
        note_on_undrawn_runs(variants, column),
        note_on_unfinished_runs(variants),
    )
    return Drawing(title, caption, figure)


def curves_of(variant: VariantResults, column: str, is_summed: bool) -> Curves:
    """Return a variant's curves. A run that never recorded the column has none, not one at 0."""
    if is_summed:
        variant = replace(
            variant,
            rounds=with_running_totals(variant.rounds, column),
            unfinished=with_running_totals(variant.unfinished, column),
        )
    return Curves(variant.curves("train", column), variant.curves_so_far("train", column))


def with_running_totals(rounds: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return the rounds with each run's total so far in the column.

    As in the tables, what a warm-up spends counts, but a test before round 1 does not.
    """
    if column not in rounds:
        return rounds
    if column in TESTED:
        rounds = rounds[(rounds["phase"] == "train") & (rounds["round"] > 0)]
    totals = rounds[column].astype(float).groupby(rounds["seed"]).cumsum()
    return rounds.assign(**{column: totals})


def note_on_undrawn_runs(variants: list[VariantResults], column: str) -> str:
    """Name the finished runs that have not recorded the column, or their variant if it is all."""
    names = []
    for variant in variants:
        recorded_seeds = variant.curves("train", column).columns
        finished_seeds = variant.seeds("finished")
        undrawn_seeds = [seed for seed in finished_seeds if seed not in recorded_seeds]
        if undrawn_seeds and undrawn_seeds == finished_seeds:
            names.append(variant.label)
        else:
            names += [f"{variant.label} at seed {seed}" for seed in undrawn_seeds]
    if not names:
        return ""
    return f"Not drawn, as they have no {column} in any round: {'; '.join(names)}."


def write_in_empty_panel(axes: Axes, statement: str) -> None:
    axes.set(xticks=[], yticks=[])
    text = wrap(statement, 26, max_lines=None)
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes)
