"""How a claim asks the comparison, and puts its answer into words."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from fedrepro.analysis import text, verdicts
from fedrepro.analysis.claims.judgement import Judge
from fedrepro.analysis.comparison import Comparison
from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.papers import PaperRow
from fedrepro.analysis.statistics import t_interval
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.verdicts import Assessment, Gain

Needed = Callable[[StudyResults], Iterable[VariantResults | None]]
Question = Callable[[StudyResults, Comparison], Assessment | None]

AGAINST = "counted against the method"
CENSORED = "counted at the whole budget"
DIVERGED = (
    "A diverged run counts as a fall of 100 points or, if it is a rival's, as the worst that was "
    "measured."
)


def compared_by(
    metric: Metric, needed: Needed, diverged_runs: str = "scored 0", spans_problems: bool = False
) -> Callable[[Question], Judge]:
    """Put a question to the comparison of the variants that it needs, by this metric."""

    def judge(question: Question, study: StudyResults) -> Assessment | None:
        comparison = Comparison.among(needed(study), metric, spans_problems)
        assessment = comparison.assess(partial(question, study))
        diverged = sum(len(variant.seeds("diverged")) for variant in comparison.variants)
        if assessment and diverged and not comparison.awaited:
            remark = f"{text.counted(diverged, 'diverged run')} {diverged_runs}"
            return replace(assessment, ours=[*assessment.ours, remark])
        return assessment

    return lambda question: partial(judge, question)


def needing(*rows: PaperRow) -> Needed:
    return lambda study: [row.variant(study) for row in rows]


def or_if_diverged(
    variant: VariantResults | None, values: "pd.Series[float]", score: float
) -> "pd.Series[float]":
    """Dropping a diverged run would flatter its method."""
    lost = pd.Series(score, variant.seeds("diverged") if variant else [], dtype=float)
    return lost.combine_first(values)


def less_fall(
    study: StudyResults,
    row: PaperRow,
    rival: PaperRow,
    fall: Callable[[VariantResults | None], "pd.Series[float]"],
) -> Gain:
    ours, theirs = fall(row.variant(study)), fall(rival.variant(study))
    # A rival's fall of 100 would widen the interval, and so count for the rival.
    worst = max([*ours, *theirs], default=100)
    ours = or_if_diverged(row.variant(study), ours, 100)
    theirs = or_if_diverged(rival.variant(study), theirs, worst)
    return Gain(f"than {rival.name}", t_interval(theirs - ours))


def assessed(gains: Sequence[Gain], unit: str, *remarks: str, digits: int = 1) -> Assessment | None:
    counts = sorted({gain.interval.n for gain in gains} - {0})
    if not counts:
        return None
    lines = [gain_line(gain, unit, digits) for gain in gains]
    seeds = text.counted(counts[-1], "seed")
    lines.append(f"From {counts[0]} to {seeds}" if len(counts) > 1 else f"From {seeds}")
    return Assessment([*lines, *remarks], verdicts.direction(gains), verdicts.size(gains))


def gain_line(gain: Gain, unit: str, digits: int) -> str:
    if not gain.interval.n:
        return f"Not measured: {unit} {gain.rival}"
    return f"{text.interval(gain.interval, digits)} {unit} {gain.rival}"
