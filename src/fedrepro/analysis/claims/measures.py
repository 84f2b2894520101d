"""What both papers' claims are measured with: values by seed, paired between two variants."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from fedrepro.analysis import text
from fedrepro.analysis.claims import verdicts
from fedrepro.analysis.claims.judgement import Judge
from fedrepro.analysis.claims.verdicts import Assessment, Comparison
from fedrepro.analysis.metrics import LAST_TENTH
from fedrepro.analysis.papers import PaperRow
from fedrepro.analysis.statistics import t_interval
from fedrepro.analysis.studies import StudyResults, VariantResults

Accuracy = Callable[[VariantResults], "pd.Series[float]"]
Measure = Accuracy | str
"""A value for each seed: a function that gives it, or its column in runs.csv."""
Needed = Callable[[StudyResults], Iterable[VariantResults | None]]

AGAINST = "counted against the method"
DIVERGED = (
    "A diverged run counts as a fall of 100 points or, if it is a rival's, as the worst that was "
    "measured."
)


def once_finished(needed: Needed, diverged_runs: str = "scored 0") -> Callable[[Judge], Judge]:
    """Hold back a verdict until all runs that it needs are in: the slowest come last."""

    def held_back(judge: Judge, study: StudyResults) -> Assessment | None:
        if not (assessment := judge(study)):
            return None
        variants = list(dict.fromkeys(filter(None, needed(study))))
        awaited = [
            f"{each.label}: {ended} of {len(each.runs)} runs are in"
            for each in variants
            if (ended := len(each.seeds("finished", "diverged"))) < len(each.runs)
        ]
        if awaited:
            return Assessment(awaited, "unfinished")
        diverged = sum(len(each.seeds("diverged")) for each in variants)
        remark = f"{text.counted(diverged, 'diverged run')} {diverged_runs}"
        return replace(assessment, ours=[*assessment.ours, remark]) if diverged else assessment

    return lambda judge: partial(held_back, judge)


def needing(*rows: PaperRow) -> Needed:
    return lambda study: [row.variant(study) for row in rows]


def or_if_diverged(
    variant: VariantResults | None, values: "pd.Series[float]", score: float
) -> "pd.Series[float]":
    """Dropping a diverged run would flatter its method."""
    lost = pd.Series(score, variant.seeds("diverged") if variant else [], dtype=float)
    return lost.combine_first(values)


def accuracy(variant: VariantResults, column: str = "final_accuracy") -> "pd.Series[float]":
    """In points."""
    return or_if_diverged(variant, 100 * variant[column], 0)


def also_by_last_tenth(judge: Callable[[StudyResults, Accuracy], Assessment | None]) -> Judge:
    """A last round can be a lucky one, so a verdict must also hold for the rounds before it."""

    def both_ways(study: StudyResults) -> Assessment | None:
        last = judge(study, accuracy)
        tenth = judge(study, partial(accuracy, column=LAST_TENTH.column))
        if not (last and tenth):
            return None
        return Assessment(
            last.ours,
            last.direction if last.direction == tenth.direction else "inconclusive",
            last.size if last.size == tenth.size else "inconclusive",
            [line for line in tenth.ours if line not in last.ours],
        )

    return both_ways


def measured(study: StudyResults, row: PaperRow, measure: Measure) -> "pd.Series[float]":
    if not (variant := row.variant(study)):
        return pd.Series(dtype=float)
    return variant[measure] if isinstance(measure, str) else measure(variant)


def less_fall(study: StudyResults, row: PaperRow, rival: PaperRow, fall: Measure) -> Comparison:
    ours, theirs = (100 * measured(study, each, fall) for each in (row, rival))
    # A rival's fall of 100 would widen the interval, and so count for the rival.
    worst = max([*ours, *theirs], default=100)
    ours = or_if_diverged(row.variant(study), ours, 100)
    theirs = or_if_diverged(rival.variant(study), theirs, worst)
    return Comparison(f"than {rival.name}", t_interval(theirs - ours))


def assessed(
    comparisons: Sequence[Comparison], unit: str, *remarks: str, digits: int = 1
) -> Assessment | None:
    if not any(each.gain.n for each in comparisons):
        return None
    lines = [
        f"{text.interval(each.gain, digits)} {unit} {each.rival}"
        if each.gain.n
        else f"Not measured: {unit} {each.rival}"
        for each in comparisons
    ]
    fewest, *more = sorted({each.gain.n for each in comparisons} - {0})
    seeds = f"{fewest} to {more[-1]} seeds" if more else text.counted(fewest, "seed")
    lines += [f"From {seeds}", *remarks]
    return Assessment(lines, verdicts.direction(comparisons), verdicts.size(comparisons))
