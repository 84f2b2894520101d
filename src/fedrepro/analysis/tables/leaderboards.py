"""Which method to use: all of a kind, over the studies that compare them, with their costs."""

from collections.abc import Callable, Iterator

import pandas as pd

from fedrepro.analysis import papers
from fedrepro.analysis.metrics import CHOICES, EARLY_ROUNDS, LAST_TENTH, Metric
from fedrepro.analysis.statistics import ranks
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.tables.study import (
    CENSORING,
    SPREAD,
    TENTH,
    best_among,
    joint_caveat,
    target_words,
)
from fedrepro.analysis.text import number, sentences, spread

Column = Callable[[VariantResults], float]


def leaderboards(studies: list[StudyResults]) -> Iterator[Table]:
    def chosen(name: str) -> list[StudyResults]:
        entries = papers.on_leaderboards([study.entry for study in studies])[name]
        listed = (study for study in studies if study.entry in entries)
        return [study for study in listed if ended(study, CHOICES["accuracy"])]

    if selecting := chosen(name := "leaderboard-selectors"):
        early = f"Accuracy over rounds 1–{EARLY_ROUNDS} (%)"
        yield leaderboard(
            name,
            "Selectors: rounds to the target accuracy, and what they cost",
            selecting,
            CHOICES["rounds_to_target"],
            {
                early: (mean_of("mean_accuracy_first_100", 100), 1),
                "Last round (%)": (mean_of("final_accuracy", 100), 1),
                "Last tenth (%)": (mean_of(LAST_TENTH.column, 100), 1),
                "Client trainings to target": (mean_of("client_trainings_to_target"), 0),
                "Loss reports to target": (mean_of("loss_reports_to_target"), 0),
            },
            CENSORING,
        )
    if labelling := chosen(name := "leaderboard-few-labels"):
        yield leaderboard(
            name,
            "Methods for few labels: accuracy after the last round (%), and what it costs",
            labelling,
            CHOICES["accuracy"],
            {
                "Last round (%)": (mean_of("final_accuracy", 100), 1),
                "Last tenth (%)": (mean_of(LAST_TENTH.column, 100), 1),
                "Models sent per round": (mean_of("models_sent_per_round"), 1),
                "Minutes a run": (lambda variant: variant["seconds"].median() / 60, 1),
            },
            "Minutes are medians by the clock, with the warm-up, so they depend on the machine and "
            "its load. The upper bound has every label, and no rank.",
        )


def mean_of(column: str, scale: float = 1) -> Column:
    return lambda variant: scale * variant[column].mean()


def leaderboard(
    name: str,
    title: str,
    studies: list[StudyResults],
    metric: Metric,
    beside: dict[str, tuple[Column, int]],
    legend: str,
) -> Table:
    """`beside` has further columns, with their digits."""
    found = [ended(study, metric) for study in studies]
    labels = list(dict.fromkeys(label for each in found for label in each))
    whole = [each for each in found if len(each) == len(labels)]
    rank = mean_rank(whole, metric).reindex(labels).sort_values(kind="stable")

    def cells(label: str) -> Iterator[str]:
        for study, each in zip(studies, found, strict=True):
            if variant := each.get(label):
                cell = spread(variant.values(metric), digits=metric.digits)
                trouble = f"({variant.trouble})" * bool(variant.trouble)
                yield sentences(cell, trouble, "†" * (label in study.adapted))
            else:
                yield "–"
        for column, digits in beside.values():
            yield number(pd.Series([column(each[label]) for each in whole]).mean(), digits)

    means = "The rank and the later columns are means over the studies that have every method."
    return Table(
        name,
        title,
        ["Method", "Mean rank", *map(heading, studies), *beside],
        [[label, number(rank[label]), *cells(label)] for label in rank.index],
        joint_caveat(studies),
        sentences(described(studies), SPREAD, means, TENTH, legend),
        bold={
            (row, column)
            for column, each in enumerate(found, 2)
            for row in best_among([each.get(label) for label in rank.index], metric)
        },
    )


def ended(study: StudyResults, metric: Metric) -> dict[str, VariantResults]:
    return {each.label: each for each in study.compared if len(each.outcomes(metric))}


def described(studies: list[StudyResults]) -> str:
    if len({study.description for study in studies}) == 1:
        return f"{studies[0].description}."
    return " ".join(f"{study.name}: {study.description}." for study in studies)


def heading(study: StudyResults) -> str:
    return f"{study.name}, to {target_words(study)}" if study.target else study.name


def mean_rank(studies: list[dict[str, VariantResults]], metric: Metric) -> "pd.Series[float]":
    def ranked(variants: dict[str, VariantResults]) -> dict[str, float]:
        rivals = {key: each for key, each in variants.items() if each.method != papers.UPPER.method}
        means = [metric.sign * each.outcomes(metric).mean() for each in rivals.values()]
        return dict(zip(rivals, ranks(means, metric.resolution), strict=True))

    return pd.DataFrame(map(ranked, studies), dtype=float).mean()
