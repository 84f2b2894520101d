"""Makes the leaderboards, which compare all methods of one kind over several studies."""

from math import inf, isnan

import pandas as pd

from fedrepro.analysis import metrics, papers
from fedrepro.analysis.comparison import Comparison, shown_values
from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.ranking import Ranking
from fedrepro.analysis.study_results import StudyResults
from fedrepro.analysis.tables import notes, phrases
from fedrepro.analysis.tables.baseline import VERDICT_WORDS
from fedrepro.analysis.tables.cells import mean_steps
from fedrepro.analysis.tables.side_by_side import (
    Column,
    SideBySide,
    outcome_columns,
    side_by_side,
)
from fedrepro.analysis.tables.table import Table
from fedrepro.analysis.text import interval, number, numbers, sentences


def selectors(studies: list[StudyResults]) -> Table:
    """Rank the selectors by their rounds to the target, with what each of them costs."""
    board = side_by_side(studies, metrics.ROUNDS_TO_TARGET)
    columns = board.rank_columns(digits=1) + board.outcome_columns()
    legend = [description_of(studies), papers.OUR_TARGET, board.note_on_ranks]
    if board.ranking:
        problems = phrases.problems_in(*studies)
        further_metrics = {
            f"Accuracy over {phrases.early_rounds(problems)} (%)": metrics.EARLY_ACCURACY,
            "Last round (%)": metrics.ACCURACY,
            "Last tenth (%)": metrics.LAST_TENTH,
            "Client trainings to target": metrics.CLIENT_TRAININGS,
            "Loss reports to target": metrics.LOSS_REPORTS,
        }
        for heading, metric in further_metrics.items():
            columns.append(mean_column(heading, board.ranking, metric))
        legend.append("The last five columns are means over the same studies.")
        legend.append(notes.on_last_tenth(problems))
    title = "Selectors: rounds to the target accuracy, and what they cost"
    return board.table(title, columns, sentences(*legend), best_first(board))


def best_first(board: SideBySide) -> list[str]:
    """Return the methods by their mean rank, and then those that have none."""
    ranks = {name: rank for name, rank in board.mean_ranks().items() if not isnan(rank)}
    return sorted(board.methods, key=lambda name: ranks.get(name, inf))


def mean_column(heading: str, ranking: Ranking, metric: Metric) -> Column:
    """Return each method's mean over the ranked problems, or a dash if one of them lacks it."""
    cells = {}
    for name in ranking.methods:
        variants = [comparison.by_name[name].variant for comparison in ranking.comparisons]
        means = [shown_values(variant, metric).mean() for variant in variants]
        overall = pd.Series(means).mean(skipna=False)
        [cell] = numbers([overall], metric.digits)
        cells[name] = cell
    return Column(heading, cells)


def few_labels(studies: list[StudyResults]) -> Table:
    """Tabulate the methods for few labels in each scenario.

    Each method was made for one scenario, so none can be ranked over them all.
    """
    board = side_by_side(studies, metrics.ACCURACY)
    columns = []
    for comparison, heading in board.headings.items():
        columns += outcome_columns(heading, comparison)
        columns.append(gain_column(f"{heading}: gain", comparison))
        columns.append(steps_column(f"{heading}: steps", comparison))
    legend = sentences(
        description_of(studies),
        "A gain is over the lower bound, paired by seed, with its 95 % t interval and the verdict "
        "of that study's own comparison. Steps are those of a round.",
    )
    title = (
        "Methods for few labels: accuracy after the last round (%), and the gain over the labels"
    )
    return board.table(title, columns, legend, board.methods)


def gain_column(heading: str, comparison: Comparison) -> Column:
    """Return each method's gain over the lower bound, if the problem has just one."""
    lower_bounds = [row for row in comparison.rows if row.role == "lower bound"]
    cells = {}
    if len(lower_bounds) == 1:
        for gain in comparison.against(lower_bounds[0]):
            cells[gain.row.name] = f"{interval(gain.estimate)}, {VERDICT_WORDS[gain.verdict]}"
    return Column(heading, cells)


def steps_column(heading: str, comparison: Comparison) -> Column:
    cells = {row.name: number(mean_steps(row.variant), 0) for row in comparison.rows}
    return Column(heading, cells)


def description_of(studies: list[StudyResults]) -> str:
    """Describe each study, or all at once if they are alike."""
    descriptions = {study.description for study in studies}
    if len(descriptions) == 1:
        return f"{studies[0].description}."
    return " ".join(f"{study.name}: {study.description}." for study in studies)
