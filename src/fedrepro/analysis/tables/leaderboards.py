"""Which method to use: all of a kind, over the studies that compare them, with their costs."""

from math import inf, isnan

import pandas as pd

from fedrepro.analysis import metrics, papers
from fedrepro.analysis.comparison import Comparison, values
from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.ranking import Block
from fedrepro.analysis.studies import StudyResults
from fedrepro.analysis.tables import words
from fedrepro.analysis.tables.baseline import VERDICTS
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.tables.side_by_side import Column, across, column_of, outcome_columns
from fedrepro.analysis.text import interval, number, numbers, sentences


def selectors(studies: list[StudyResults]) -> Table:
    sides = across(studies, metrics.ROUNDS_TO_TARGET)
    columns = sides.rank_columns(digits=1) + sides.outcome_columns()
    legend = [described(studies), papers.OUR_TARGET, sides.rank_words]
    if block := sides.block:
        beside = {
            f"Accuracy over {words.early_words(studies)} (%)": metrics.EARLY_ACCURACY,
            "Last round (%)": metrics.ACCURACY,
            "Last tenth (%)": metrics.LAST_TENTH,
            "Client trainings to target": metrics.CLIENT_TRAININGS,
            "Loss reports to target": metrics.LOSS_REPORTS,
        }
        columns += [mean_column(heading, block, metric) for heading, metric in beside.items()]
        legend.append("The last five columns are means over the same studies.")
        legend.append(words.tenth_words(words.problems_in(studies)))
    ranks = {name: rank for name, rank in sides.mean_ranks().items() if not isnan(rank)}
    best_first = sorted(sides.methods, key=lambda name: ranks.get(name, inf))
    title = "Selectors: rounds to the target accuracy, and what they cost"
    return sides.table(title, columns, sentences(*legend), best_first)


def mean_column(heading: str, block: Block, metric: Metric) -> Column:
    cells = {}
    for name in block.methods:
        means = [values(each.by_name[name].variant, metric).mean() for each in block.comparisons]
        [cells[name]] = numbers([pd.Series(means).mean(skipna=False)], metric.digits)
    return Column(heading, cells)


def few_labels(studies: list[StudyResults]) -> Table:
    """Each method was made for one scenario, so none can be ranked over them all."""
    sides = across(studies, metrics.ACCURACY)
    columns = []
    for comparison, heading in sides.headings.items():
        columns += outcome_columns(heading, comparison)
        columns.append(gain_column(f"{heading}: gain", comparison))
        columns.append(steps_column(f"{heading}: steps", comparison))
    legend = (
        "A gain is over the lower bound, paired by seed, with its 95 % t interval and the verdict "
        "of that study's own comparison. Steps are those of a round."
    )
    title = (
        "Methods for few labels: accuracy after the last round (%), and the gain over the labels"
    )
    return sides.table(title, columns, sentences(described(studies), legend), sides.methods)


def gain_column(heading: str, comparison: Comparison) -> Column:
    bounds = [row for row in comparison.rows if row.role == "lower bound"]
    differences = comparison.against(bounds[0]) if len(bounds) == 1 else []
    cells = {d.row.name: f"{interval(d.estimate)}, {VERDICTS[d.verdict]}" for d in differences}
    return Column(heading, cells)


def steps_column(heading: str, comparison: Comparison) -> Column:
    return column_of(
        heading, comparison, lambda row: number(values(row.variant, metrics.STEPS).mean(), 0)
    )


def described(studies: list[StudyResults]) -> str:
    if len({study.description for study in studies}) == 1:
        return f"{studies[0].description}."
    return " ".join(f"{study.name}: {study.description}." for study in studies)
