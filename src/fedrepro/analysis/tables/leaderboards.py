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
        return [study for study in studies if study.entry in entries]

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
    """Of the methods that have ended in every study. `beside` has columns, with their digits."""
    ended = [{v.label: v for v in study.compared if len(v.outcomes(metric))} for study in studies]
    methods = {
        label: [each[label] for each in ended]
        for label in ended[0]
        if all(label in each for each in ended)
    }
    rank = mean_rank(methods, metric)
    methods = {label: methods[label] for label in rank.sort_values(kind="stable").index}

    def cells(variants: list[VariantResults]) -> Iterator[str]:
        for study, each in zip(studies, variants, strict=True):
            cell = spread(each.values(metric), digits=metric.digits)
            trouble = f"({each.trouble})" * bool(each.trouble)
            yield sentences(cell, trouble, "†" * (each.label in study.adapted))
        for column, digits in beside.values():
            yield number(pd.Series(map(column, variants), dtype=float).mean(), digits)

    described = dict.fromkeys(f"{study.description}." for study in studies)
    headings = [heading(study) for study in studies]
    return Table(
        name,
        title,
        ["Method", "Mean rank", *headings, *beside],
        [[label, number(rank[label]), *cells(each)] for label, each in methods.items()],
        joint_caveat(studies),
        sentences(*described, SPREAD, "Later columns are means over the studies.", TENTH, legend),
        bold={
            (row, column)
            for column, variants in enumerate(zip(*methods.values(), strict=True), 2)
            for row in best_among(variants, metric)
        },
    )


def heading(study: StudyResults) -> str:
    return f"{study.name}, to {target_words(study)}" if study.target else study.name


def mean_rank(methods: dict[str, list[VariantResults]], metric: Metric) -> "pd.Series[float]":
    means = {
        label: [metric.sign * each.outcomes(metric).mean() for each in variants]
        for label, variants in methods.items()
        if variants[0].method != papers.UPPER.method
    }
    ranked = pd.DataFrame(means, dtype=float).T.apply(ranks, resolution=metric.resolution)
    return ranked.mean(axis=1).reindex(list(methods))
