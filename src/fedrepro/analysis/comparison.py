"""The one comparison, which decides what is paired, missing, best, ranked and significant.

Claims, tables and figures all ask it. `problems.py` fixes the horizon that it shares, and
`tuning.py` chooses the value of a tuned row.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, nan
from typing import Self

import pandas as pd

from fedrepro.analysis import verdicts
from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.problems import Problem
from fedrepro.analysis.statistics import Interval, highest, holm, paired_p, ranks, t_interval
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tuning import Tuning
from fedrepro.analysis.verdicts import Assessment, Gain, Verdict
from fedrepro.declarations import Role

SIGNIFICANCE = 0.05


def values(variant: VariantResults | None, metric: Metric) -> "pd.Series[float]":
    """Return what a table or a figure may show of a variant, by seed.

    A run may have failed because it was the worst, so the others then stand for nothing.
    """
    if not variant or variant.seeds("failed"):
        return pd.Series(dtype=float)
    return variant.outcomes(metric)


@dataclass(frozen=True, eq=False)
class Row:
    """One contender: a variant, or a tuned sweep that enters at its chosen value."""

    candidates: list[VariantResults]
    tuning: Tuning | None = None

    @property
    def name(self) -> str:
        return self.candidates[0].entry.row

    @property
    def role(self) -> Role:
        return self.candidates[0].entry.role

    @property
    def problem(self) -> Problem:
        return self.candidates[0].problem

    @property
    def variant(self) -> VariantResults | None:
        """It is None while a tuned sweep is unfinished."""
        if self.tuning:
            return self.tuning.chosen
        [only] = self.candidates
        return only

    @property
    def label(self) -> str:
        if self.variant:
            return self.variant.label
        grids = self.problem.study.tuned
        return next(name for name in grids if self.candidates[0].label in grids[name])

    @property
    def can_lead(self) -> bool:
        return self.role in ("rival", "lower bound")

    @property
    def is_ranked(self) -> bool:
        """Bounds are not, and nor is a method outside the scenario that it was made for."""
        return self.role == "rival" and not self.candidates[0].entry.adapted


@dataclass(frozen=True)
class Difference:
    """A row's metric less the baseline's, over the seeds at which both have ended."""

    row: Row
    estimate: Interval
    steady: Interval
    """The same by the metric's steady twin."""
    wins: int
    p: float
    holm_p: float
    verdict: Verdict
    """Whether the row is better than the baseline."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Some rows of one problem, and the metric that they are compared by."""

    rows: list[Row]
    metric: Metric
    spans_problems: bool = False
    """Only a claim about the very difference between two problems says so."""

    def __post_init__(self) -> None:
        if len({row.problem for row in self.rows}) > 1 and not self.spans_problems:
            raise ValueError("Runs of different problems cannot be compared.")

    @classmethod
    def among(
        cls, variants: Iterable[VariantResults | None], metric: Metric, spans_problems: bool = False
    ) -> Self:
        """Compare just these variants, as far as they exist, each as it is."""
        present = dict.fromkeys(filter(None, variants))
        return cls([Row([variant]) for variant in present], metric, spans_problems)

    def by(self, metric: Metric) -> Self:
        return replace(self, metric=metric)

    @cached_property
    def steady(self) -> Self:
        """The same comparison by the metric's steady twin. It is this one if there is none."""
        return self.by(self.metric.steady) if self.metric.steady else self

    @property
    def problem(self) -> Problem:
        return self.rows[0].problem

    @cached_property
    def by_name(self) -> dict[str, Row]:
        return {row.name: row for row in self.rows}

    @property
    def variants(self) -> list[VariantResults]:
        """Each row's variant, as far as that is chosen."""
        return [row.variant for row in self.rows if row.variant]

    @cached_property
    def awaited(self) -> list[VariantResults]:
        """The variants that have a run which is pending or has failed."""
        return [each for row in self.rows for each in row.candidates if not each.has_ended]

    def outcomes(self, variant: VariantResults | None) -> "pd.Series[float]":
        return variant.outcomes(self.metric) if variant else pd.Series(dtype=float)

    def gains(
        self, ours: VariantResults | None, rival: VariantResults | None
    ) -> "pd.Series[float]":
        """Return by how much `ours` is the better, at each seed where both have ended."""
        return self.metric.sign * (self.outcomes(ours) - self.outcomes(rival)).dropna()

    def assess(self, judge: Callable[[Self], Assessment | None]) -> Assessment | None:
        """Have `judge` answer a question, by the metric and by its steady twin.

        The answer waits until all runs are in, as the slowest come last. There is none if `judge`
        finds nothing to measure.
        """
        assessment = judge(self)
        if not assessment:
            return None
        if self.awaited:
            return Assessment([runs_in(variant) for variant in self.awaited], "unfinished")
        if self.steady is self:
            return assessment
        steady = judge(self.steady) or Assessment([], "inconclusive")
        return verdicts.agreed(assessment, steady, self.steady.metric)

    @cached_property
    def merits(self) -> dict[Row, float]:
        """Each row's mean, signed so that more is better. There are none while a run is missing.

        A row that has no mean because a run of it diverged comes last.
        """
        if self.awaited:
            return {}
        merits = {}
        for row in self.rows:
            outcomes = self.outcomes(row.variant)
            if len(outcomes):
                merits[row] = self.metric.sign * outcomes.mean()
            elif self.metric.withholds_diverged and row.variant and row.variant.seeds("diverged"):
                merits[row] = -inf
        return merits

    @property
    def best_first(self) -> list[Row]:
        """The rows by their means. While a run is missing, they stay as they are listed."""
        return sorted(self.merits, key=self.merits.__getitem__, reverse=True) or self.rows

    @property
    def lacks_a_rival(self) -> bool:
        """Whether a rival's runs did not record the metric. That one may be the best."""
        rivals = [variant for variant in self.variants if variant.entry.role == "rival"]
        return any(variant.lacking(self.metric) for variant in rivals)

    @cached_property
    def leaders(self) -> list[Row]:
        """The rows with the best mean. None leads if all tie, or if a rival lacks the metric."""
        if self.lacks_a_rival:
            return []
        contenders = {row: merit for row, merit in self.merits.items() if row.can_lead}
        best = highest(contenders, self.metric.resolution)
        return best if len(best) < len(contenders) else []

    @cached_property
    def winners(self) -> list[Row]:
        """The rows that tables set in bold: they lead by the metric and by its steady twin.

        The best of an untuned sweep's values may just be the luckiest on the test set.
        """
        leaders = [row for row in self.leaders if row in self.steady.leaders]
        return [row for row in leaders if row.name not in row.problem.untuned]

    def is_winner(self, variant: VariantResults | None) -> bool:
        return any(row.variant is variant for row in self.winners)

    def ranks(self, names: list[str]) -> list[float]:
        """Rank these rows among themselves. 1 is the best, and ties share their ranks."""
        rows = [self.by_name[name] for name in names]
        if any(row not in self.merits for row in rows):
            return [nan] * len(rows)
        return list(ranks([self.merits[row] for row in rows], self.metric.resolution))

    @property
    def baseline(self) -> Row | None:
        return self.by_name.get(self.problem.baseline or "")

    def against(self, baseline: Row) -> list[Difference]:
        """Set each other row against this one, with Holm's correction for their number."""
        rows = [row for row in self.rows if row is not baseline]
        pairs = [Pair([row, baseline], self.metric) for row in rows]
        ps = [pair.p_value for pair in pairs]
        return [pair.difference(corrected) for pair, corrected in zip(pairs, holm(ps), strict=True)]


class Pair(Comparison):
    """A comparison of just two rows, in which the first is set against the second."""

    @cached_property
    def paired(self) -> tuple["pd.Series[float]", "pd.Series[float]"]:
        """The values of the two rows, at the seeds that both have."""
        first, second = (values(row.variant, self.metric) for row in self.rows)
        return first.align(second, join="inner")

    @cached_property
    def largest_tie(self) -> float:
        return float(self.metric.resolution.between(*self.paired).max(initial=0))

    @cached_property
    def gaps(self) -> "pd.Series[float]":
        """The first row's values less the second's, by seed. A tie is 0."""
        first, second = self.paired
        gaps = first - second
        return gaps.where(gaps.abs() > self.metric.resolution.between(first, second), 0)

    @cached_property
    def p_value(self) -> float:
        return nan if self.awaited else paired_p(self.gaps, self.largest_tie)

    def is_first_better(self) -> Assessment | None:
        if self.gaps.empty and not self.awaited:
            return None
        gain = Gain(self.rows[1].name, t_interval(self.metric.sign * self.gaps))
        return Assessment([], verdicts.direction([gain]))

    def difference(self, holm_p: float) -> Difference:
        assessment = self.assess(Pair.is_first_better)
        verdict = assessment.direction if assessment else "not run"
        if holm_p >= SIGNIFICANCE:
            verdict = "inconclusive"
        wins = int((self.metric.sign * self.gaps > 0).sum())
        estimate, steady = t_interval(self.gaps), t_interval(self.steady.gaps)
        return Difference(self.rows[0], estimate, steady, wins, self.p_value, holm_p, verdict)


def runs_in(variant: VariantResults) -> str:
    ended = len(variant.seeds("finished", "diverged"))
    return f"{variant.label}: {ended} of {len(variant.runs)} runs are in"


def comparisons(study: StudyResults) -> list[Comparison]:
    """Return a comparison for each of a study's problems, by the study's metric."""
    grouped: dict[Problem, dict[str, list[VariantResults]]] = {}
    for variant in study.variants:
        grouped.setdefault(variant.problem, {}).setdefault(variant.entry.row, []).append(variant)
    found = []
    for problem, candidates in grouped.items():
        rows = [
            Row(variants, Tuning(variants, study.metric) if name in problem.tuned else None)
            for name, variants in candidates.items()
        ]
        found.append(Comparison(rows, study.metric))
    return found


def chosen_variants(study: StudyResults) -> list[VariantResults]:
    """Return a study's variants, with each tuned sweep at its chosen value alone."""
    return [variant for comparison in comparisons(study) for variant in comparison.variants]
