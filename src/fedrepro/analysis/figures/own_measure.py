"""The column that a study names as its `metric`, over the rounds."""

from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes

from fedrepro.analysis.columns import TESTED
from fedrepro.analysis.comparison import chosen_variants
from fedrepro.analysis.figures import canvas, lines
from fedrepro.analysis.figures.canvas import Drawing
from fedrepro.analysis.figures.curves import problem_panels, shared_series, troubles
from fedrepro.analysis.figures.legends import legend
from fedrepro.analysis.figures.lines import BAND, Curves
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.words import direction_words, global_model_words
from fedrepro.analysis.text import sentences


def own_measure(study: StudyResults, palette: Palette) -> Drawing | None:
    variants = chosen_variants(study)
    if not any(variant.has_curves("train") for variant in variants):
        return None
    measure = study.entry.settings["metric"]
    column = measure["column"]
    is_summed = measure["over"] == "sum"
    words = f"{column}, summed so far" if is_summed else column
    figure, by_panel = problem_panels(study, words)
    drawn = []
    for panel, in_panel in by_panel.items():
        for variant in in_panel:
            curves = curves_of(variant, column, is_summed)
            if curves.unfinished or not curves.ended.empty:
                curves.draw(panel, palette.look(variant))
                drawn.append(variant)
        if panel.lines:
            canvas.compact_ticks(panel.yaxis)
        else:
            state(panel, f"No run has recorded {column}.")
    legend(figure, shared_series(drawn, palette), lines.unfinished_key(drawn, "train"))
    title = f"{column} over training"
    if not drawn:
        return Drawing(title, f"No run has recorded {column} in its rounds.", figure)
    caption = sentences(
        BAND,
        direction_words(study.metric),
        global_model_words(study, study.metric),
        lacking_words(variants, column),
        troubles(variants),
    )
    return Drawing(title, caption, figure)


def curves_of(variant: VariantResults, column: str, is_summed: bool) -> Curves:
    """A run that never recorded the column has no curve, rather than one at 0."""
    if is_summed:
        variant = replace(
            variant,
            rounds=summed(variant.rounds, column),
            unfinished=summed(variant.unfinished, column),
        )
    return Curves(variant.curves("train", column), variant.curves_so_far("train", column))


def summed(rounds: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return the rounds with each run's total so far in the column.

    As in the tables, what a warm-up spends counts, but a test before round 1 does not.
    """
    if column not in rounds:
        return rounds
    if column in TESTED:
        rounds = rounds[(rounds["phase"] == "train") & (rounds["round"] > 0)]
    totals = rounds[column].astype(float).groupby(rounds["seed"]).cumsum()
    return rounds.assign(**{column: totals})


def lacking_words(variants: list[VariantResults], column: str) -> str:
    """Name the finished runs that have not recorded the column."""
    names = []
    for variant in variants:
        recorded = variant.curves("train", column).columns
        finished = variant.seeds("finished")
        lacking = [str(seed) for seed in finished if seed not in recorded]
        if len(lacking) < len(finished):
            names += [f"{variant.label} at seed {seed}" for seed in lacking]
        elif lacking:
            names.append(variant.label)
    return f"Not drawn, as they have no {column} in any round: {'; '.join(names)}." if names else ""


def state(axes: Axes, words: str) -> None:
    """Put a statement in a panel that has nothing to show."""
    axes.set(xticks=[], yticks=[])
    text = canvas.short(words, 26, lines=None)
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes)
