"""Decides, in one place, what is paired, missing, best, ranked and significant.

Claims, tables and figures all ask here. `problems.py` fixes the horizon that runs share, and
`tuning.py` chooses the value of a tuned row.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, nan
from typing import Self

from fedrepro.analysis import verdicts
from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.problems import Problem
from fedrepro.analysis.statistics import Interval, highest, holm, paired_p, ranks, t_interval
from fedrepro.analysis.study_results import (
    BySeed,
    StudyResults,
    VariantResults,
    by_problem,
    no_values,
)
from fedrepro.analysis.tuning import Tuning
from fedrepro.analysis.verdicts import Assessment, Gain, Verdict
from fedrepro.declarations import ComparedAs
from fedrepro.store.manifest import VariantEntry

SIGNIFICANCE = 0.05


def shown_values(variant: VariantResults | None, metric: Metric) -> BySeed:
    """Return what a table or a figure may show of a variant, by seed.

    That is nothing if a run has failed. It may have been the worst, so the others would mislead.
    """
    if not variant or variant.seeds("failed"):
        return no_values()
    return variant.outcomes(metric)


@dataclass(frozen=True, eq=False)
class Row:
    """A row is one contender: a variant, or a tuned sweep that enters at its chosen value."""

    candidates: list[VariantResults]
    """The candidates are the one variant, or all the values of the tuned sweep."""
    tuning: Tuning | None = None

    @property
    def entry(self) -> VariantEntry:
        """The first candidate's entry in the manifest stands for all of them."""
        return self.candidates[0].entry

    @property
    def name(self) -> str:
        return self.entry.row

    @property
    def role(self) -> ComparedAs:
        return self.entry.role

    @property
    def problem(self) -> Problem:
        return self.candidates[0].problem

    @property
    def variant(self) -> VariantResults | None:
        """The row is compared by this variant. It has none while its tuned sweep is unfinished."""
        if self.tuning:
            return self.tuning.chosen
        [variant] = self.candidates
        return variant

    @property
    def label(self) -> str:
        """The label is the variant's, or the name of the sweep until a value is chosen."""
        if self.variant:
            return self.variant.label
        sweeps = self.problem.study.tuned
        return next(name for name, labels in sweeps.items() if self.entry.label in labels)

    @property
    def can_lead(self) -> bool:
        """A rival or the lower bound may count as the best. The upper bound and a check may not."""
        return self.role in ("rival", "lower bound")

    @property
    def is_ranked(self) -> bool:
        """A row is ranked if it is a rival, in the scenario that its method was made for."""
        return self.role == "rival" and not self.entry.adapted


@dataclass(frozen=True)
class Difference:
    """A difference is a row's metric less the baseline's, over the seeds that both have."""

    row: Row
    estimate: Interval
    steady: Interval
    """This estimate is by the metric's steady twin."""
    wins: int
    """A win is a seed at which the row is better than the baseline."""
    p: float
    holm_p: float
    """This p value has Holm's correction for the number of rows."""
    verdict: Verdict
    """The verdict is on the statement that the row is better than the baseline."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """A comparison is some rows of one problem, and the metric that they are compared by."""

    rows: list[Row]
    metric: Metric
    spans_problems: bool = False
    """Only a claim about the very difference between two problems sets this."""

    def __post_init__(self) -> None:
        problems = {row.problem for row in self.rows}
        if len(problems) > 1 and not self.spans_problems:
            raise ValueError("Runs of different problems cannot be compared.")

    @classmethod
    def among(
        cls, variants: Iterable[VariantResults | None], metric: Metric, spans_problems: bool = False
    ) -> Self:
        """Compare those of these variants that exist, each in a row of its own and untuned."""
        distinct = dict.fromkeys(variants)
        rows = [Row([variant]) for variant in distinct if variant]
        return cls(rows, metric, spans_problems)

    def by(self, metric: Metric) -> Self:
        """Return the comparison of the same rows by another metric."""
        return replace(self, metric=metric)

    @cached_property
    def steady(self) -> Self:
        """The steady comparison is by the metric's steady twin. Without a twin, it is this one."""
        return self.by(self.metric.steady) if self.metric.steady else self

    @property
    def problem(self) -> Problem:
        return self.rows[0].problem

    @cached_property
    def by_name(self) -> dict[str, Row]:
        return {row.name: row for row in self.rows}

    @property
    def variants(self) -> list[VariantResults]:
        """Each row gives its variant, unless it is a tuned sweep that has not chosen one yet."""
        return [row.variant for row in self.rows if row.variant]

    @cached_property
    def awaited(self) -> list[VariantResults]:
        """A variant is awaited while one of its runs is pending or has failed."""
        awaited = []
        for row in self.rows:
            awaited += [variant for variant in row.candidates if not variant.has_ended]
        return awaited

    def outcomes(self, variant: VariantResults | None) -> BySeed:
        """Return a variant's metric at each seed whose run has ended."""
        return variant.outcomes(self.metric) if variant else no_values()

    def gains(self, ours: VariantResults | None, rival: VariantResults | None) -> BySeed:
        """Return by how much `ours` is the better, at each seed where both have ended."""
        differences = self.outcomes(ours) - self.outcomes(rival)
        return self.metric.sign * differences.dropna()

    def assess(self, question: Callable[[Self], Assessment | None]) -> Assessment | None:
        """Answer a question by the metric and by its steady twin.

        The answer waits until all runs are in, as the slowest come last. There is none if the
        question finds nothing to measure, unless that may be because a run has failed.
        """
        assessment = question(self)
        has_failed_run = any(variant.seeds("failed") for variant in self.awaited)
        if has_failed_run or (assessment and self.awaited):
            progress = [progress_line(variant) for variant in self.awaited]
            return Assessment(progress, "unfinished")
        if not assessment or not self.metric.steady:
            return assessment
        steady_assessment = question(self.steady) or Assessment([], "inconclusive")
        return verdicts.agreed(assessment, steady_assessment, self.metric.steady)

    @cached_property
    def signed_means(self) -> dict[Row, float]:
        """The rows' means are signed so that more is better, and are empty while a run is missing.

        A row that has no mean because a run of it diverged comes last.
        """
        if self.awaited:
            return {}
        means = {}
        for row in self.rows:
            outcomes = self.outcomes(row.variant)
            has_diverged = row.variant and row.variant.seeds("diverged")
            if len(outcomes):
                means[row] = self.metric.sign * outcomes.mean()
            elif has_diverged and self.metric.withholds_diverged:
                means[row] = -inf
        return means

    @property
    def best_first(self) -> list[Row]:
        """The rows are sorted by their means, but stay as listed while a run is missing."""
        means = self.signed_means
        if not means:
            return self.rows
        return sorted(means, key=lambda row: means[row], reverse=True)

    @property
    def lacks_a_rival(self) -> bool:
        """A rival is lacking if its runs did not record the metric. It may be the best."""
        rivals = [variant for variant in self.variants if variant.entry.role == "rival"]
        return any(variant.seeds_lacking(self.metric) for variant in rivals)

    @cached_property
    def leaders(self) -> list[Row]:
        """Leaders have the best mean. No row leads if all tie, or if a rival lacks the metric."""
        if self.lacks_a_rival:
            return []
        contenders = {row: mean for row, mean in self.signed_means.items() if row.can_lead}
        best = highest(contenders, self.metric.resolution)
        return best if len(best) < len(contenders) else []

    @cached_property
    def winners(self) -> list[Row]:
        """Winners lead by the metric and by its steady twin, and tables set them in bold.

        No value of an untuned sweep wins, as it may just be the luckiest on the test set.
        """
        leaders = [row for row in self.leaders if row in self.steady.leaders]
        return [row for row in leaders if row.name not in row.problem.untuned]

    def is_winner(self, variant: VariantResults | None) -> bool:
        return any(row.variant is variant for row in self.winners)

    def ranks(self, names: list[str]) -> list[float]:
        """Rank these rows among themselves. 1 is the best, and ties share their ranks."""
        rows = [self.by_name[name] for name in names]
        if any(row not in self.signed_means for row in rows):
            return [nan] * len(rows)
        means = [self.signed_means[row] for row in rows]
        return list(ranks(means, self.metric.resolution))

    @property
    def baseline(self) -> Row | None:
        name = self.problem.baseline
        return self.by_name.get(name) if name else None

    def against(self, baseline: Row) -> list[Difference]:
        """Set each other row against this one, with Holm's correction for their number."""
        pairs = [Pair([row, baseline], self.metric) for row in self.rows if row is not baseline]
        p_values = [pair.p_value for pair in pairs]
        return [pair.difference(p) for pair, p in zip(pairs, holm(p_values), strict=True)]


class Pair(Comparison):
    """A pair is a comparison of just two rows, in which the first is set against the second."""

    @cached_property
    def paired_values(self) -> tuple[BySeed, BySeed]:
        """The two rows' values are paired at the seeds that both have."""
        first, second = (shown_values(row.variant, self.metric) for row in self.rows)
        return first.align(second, join="inner")

    @cached_property
    def gaps(self) -> BySeed:
        """A gap is the first row's value less the second's, at one seed. A tie is 0."""
        first, second = self.paired_values
        gaps = first - second
        return gaps.where(gaps.abs() > self.metric.resolution.between(first, second), 0)

    @property
    def first_rows_gains(self) -> BySeed:
        """A gain is a gap, signed so that it is positive where the first row is the better."""
        return self.metric.sign * self.gaps

    @cached_property
    def p_value(self) -> float:
        """The p value is from a paired t test, and is NaN while a run is missing."""
        if self.awaited:
            return nan
        largest_tie = self.metric.resolution.between(*self.paired_values).max(initial=0)
        return paired_p(self.gaps, float(largest_tie))

    def assess_first_row(self) -> Assessment | None:
        """Judge whether the first row is the better, by this metric alone."""
        if self.gaps.empty and not self.awaited:
            return None
        gain = Gain(self.rows[1].name, t_interval(self.first_rows_gains))
        return Assessment([], verdicts.direction([gain]))

    def difference(self, holm_p: float) -> Difference:
        """Sum up the first row against the second, given the corrected p value."""
        assessment = self.assess(Pair.assess_first_row)
        verdict = assessment.direction if assessment else "not run"
        if holm_p >= SIGNIFICANCE:
            verdict = "inconclusive"
        return Difference(
            row=self.rows[0],
            estimate=t_interval(self.gaps),
            steady=t_interval(self.steady.gaps),
            wins=int((self.first_rows_gains > 0).sum()),
            p=self.p_value,
            holm_p=holm_p,
            verdict=verdict,
        )


def progress_line(variant: VariantResults) -> str:
    return f"{variant.label}: {len(variant.ended_seeds)} of {len(variant.runs)} runs are in"


def study_comparisons(study: StudyResults) -> list[Comparison]:
    """Return a comparison for each of a study's problems, by the study's metric."""
    groups = by_problem(study.variants).values()
    return [comparison_of(variants, study.metric) for variants in groups]


def comparison_of(variants: list[VariantResults], metric: Metric) -> Comparison:
    """Compare the variants of one problem, with all the values of a tuned sweep in one row."""
    by_row: dict[str, list[VariantResults]] = {}
    for variant in variants:
        by_row.setdefault(variant.entry.row, []).append(variant)
    tuned_rows = variants[0].problem.tuned
    rows = []
    for name, candidates in by_row.items():
        tuning = Tuning(candidates, metric) if name in tuned_rows else None
        rows.append(Row(candidates, tuning))
    return Comparison(rows, metric)


def chosen_variants(study: StudyResults) -> list[VariantResults]:
    """Return a study's variants, with each tuned sweep at its chosen value alone."""
    variants = []
    for comparison in study_comparisons(study):
        variants += comparison.variants
    return variants
