"""Helps a claim to put its question to the comparison, and to put the answer into words."""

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
from fedrepro.analysis.study_results import BySeed, StudyResults, VariantResults
from fedrepro.analysis.verdicts import Assessment, Gain

Question = Callable[[StudyResults, Comparison], Assessment | None]
"""A question is answered by the comparison's one metric, or with None if nothing is measured."""
VariantFinder = Callable[[StudyResults], Iterable[VariantResults | None]]
"""A finder gives the variants of a study that a question needs, with None for any it lacks."""
RowPairs = Sequence[tuple[PaperRow, PaperRow]]
"""Each pair has a row that is claimed to be the better, and then its rival."""

WORST_FALL = 100
"""No accuracy can fall by more points."""
DIVERGED_FALL_RULE = (
    f"A diverged run counts as a fall of {WORST_FALL} points or, if it is a rival's, as the worst "
    "that was measured."
)

# These end a remark such as "2 diverged runs …".
COUNTED_AGAINST = "counted against the method"
CENSORED = "counted at the whole budget"


def compared_by(
    metric: Metric,
    needed: VariantFinder,
    diverged_runs: str = "scored 0",
    spans_problems: bool = False,
) -> Callable[[Question], Judge]:
    """Return a decorator that makes a judge of a question.

    The judge compares the `needed` variants of a study by `metric`, and by its steady twin.
    `diverged_runs` says what the question does with a run that diverged.
    """

    def decorate(question: Question) -> Judge:
        def judge(study: StudyResults) -> Assessment | None:
            study = study.measured_among(needed(study))
            comparison = Comparison.among(needed(study), metric, spans_problems)
            assessment = comparison.assess(partial(question, study))
            diverged = sum(len(variant.seeds("diverged")) for variant in comparison.variants)
            if assessment and diverged and not comparison.awaited:
                remark = f"{text.counted(diverged, 'diverged run')} {diverged_runs}"
                return replace(assessment, ours=[*assessment.ours, remark])
            return assessment

        return judge

    return decorate


def needing(*rows: PaperRow) -> VariantFinder:
    """Return a finder of the variants that are these rows."""
    return lambda study: [row.variant(study) for row in rows]


def with_diverged_runs(variant: VariantResults | None, values: BySeed, score: float) -> BySeed:
    """Give each diverged run of a variant this score, as dropping it would flatter its method."""
    seeds = variant.seeds("diverged") if variant else []
    return pd.Series(score, seeds, dtype=float).combine_first(values)


def gain_in_steadiness(
    study: StudyResults,
    row: PaperRow,
    rival: PaperRow,
    falls_of: Callable[[VariantResults | None], BySeed],
) -> Gain:
    """Return by how much less a row's accuracy falls than its rival's."""
    our_falls = falls_of(row.variant(study))
    their_falls = falls_of(rival.variant(study))
    # A rival's fall of 100 would widen the interval, and so count for the rival.
    worst_measured = max([*our_falls, *their_falls], default=WORST_FALL)
    our_falls = with_diverged_runs(row.variant(study), our_falls, WORST_FALL)
    their_falls = with_diverged_runs(rival.variant(study), their_falls, worst_measured)
    return Gain(f"than {rival.name}", t_interval(their_falls - our_falls))


def assess_gains(
    gains: Sequence[Gain], unit: str, *remarks: str, digits: int = 1
) -> Assessment | None:
    """Judge some gains and put them into words. Return None if none of them was measured."""
    seed_counts = [gain.interval.n for gain in gains if gain.interval.n]
    if not seed_counts:
        return None
    lines = [gain_line(gain, unit, digits) for gain in gains]
    lines += [seeds_line(seed_counts), *remarks]
    return Assessment(lines, verdicts.direction(gains), verdicts.size(gains))


def assess_against_published(study: StudyResults, lines: list[str], is_met: bool) -> Assessment:
    """Judge whether a published accuracy is met. A reduced study is not measured against it."""
    if study.entry.reductions:
        return Assessment(lines, "inconclusive")
    return Assessment(lines, verdicts.verdict(is_met))


def gain_line(gain: Gain, unit: str, digits: int) -> str:
    if not gain.interval.n:
        return f"Not measured: {unit} {gain.words}"
    return f"{text.interval(gain.interval, digits)} {unit} {gain.words}"


def seeds_line(counts: list[int]) -> str:
    most = text.counted(max(counts), "seed")
    if min(counts) < max(counts):
        return f"From {min(counts)} to {most}"
    return f"From {most}"
