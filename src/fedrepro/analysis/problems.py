"""Describes a study's problems, with all that the plan fixes about how their runs are compared."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, lcm

from fedrepro.analysis.names import settings_text, sweeps_among
from fedrepro.store.manifest import ProblemEntry, StudyEntry, VariantEntry

EARLY_ROUNDS = 100
STEADY_SPAN = 10
"""The steady count takes its mean over at most so many rounds."""
FEWEST_STEADY_TESTS = 3


@dataclass(frozen=True, eq=False)
class Problem:
    """A problem has the variants that share their data, partition and where the labels lie."""

    study: StudyEntry
    entry: ProblemEntry
    variants: list[VariantEntry]

    @property
    def name(self) -> str:
        """A problem is named as in `concentration=0.1`. A study's only problem has no name."""
        return settings_text(self.entry.settings)

    def further_overrides(self, variant: VariantEntry) -> str:
        """Return, as text, those of a variant's overrides that the problem's name does not give."""
        named = self.entry.settings
        further = {name: value for name, value in variant.overrides.items() if name not in named}
        return settings_text(further)

    @cached_property
    def rows(self) -> dict[str, list[VariantEntry]]:
        """A row has one variant, unless it is a tuned sweep. Rows are listed by name."""
        rows: dict[str, list[VariantEntry]] = {}
        for variant in self.variants:
            rows.setdefault(variant.row, []).append(variant)
        return rows

    @cached_property
    def tuned(self) -> set[str]:
        """The rows of these names have their value chosen on the validation split."""
        labels = set()
        for grid in self.study.tuned.values():
            labels.update(grid)
        return {variant.row for variant in self.variants if variant.label in labels}

    @cached_property
    def untuned(self) -> set[str]:
        """The rows of these names are values of a sweep that no validation split chooses among."""
        variants = [variant for variant in self.variants if variant.row not in self.tuned]
        names: set[str] = set()
        for sweep in sweeps_among(variants):
            value_of_row = {variant.row: repr(variant.sweep) for variant in sweep}
            if len(set(value_of_row.values())) > 1:
                names.update(value_of_row.keys())
        return names

    @cached_property
    def baseline(self) -> str | None:
        """The baseline is given by the name of its row, or is None if this problem lacks it."""
        for variant in self.variants:
            if variant.label in self.study.baseline:
                return variant.row
        return None

    @cached_property
    def horizon(self) -> int:
        """Every run is counted up to the horizon, however many rounds it has itself.

        It is the baseline's last round, so that no rival gains by rounds that the baseline lacks.
        Without a baseline it is the study's last. If the runs are all shorter than that, or all
        longer, it is the last round of those that come nearest.
        """
        stated = int(self.study.settings["rounds"])
        baseline = self.rows[self.baseline] if self.baseline else []
        lengths = lengths_of(baseline) or lengths_of(self.variants)
        if not lengths:
            return stated
        if stated > max(lengths):
            return max(lengths)
        return max(stated, min(lengths))

    @cached_property
    def test_period(self) -> int:
        """All the problem's variants are tested together once in so many rounds."""
        periods = [variant.evaluate_every for variant in self.variants]
        return lcm(*periods)

    @cached_property
    def tested_rounds(self) -> list[int]:
        """Only the tests in these rounds count, so that no run gains by being tested often."""
        return [*range(self.test_period, self.horizon, self.test_period), self.horizon]

    @property
    def early_rounds(self) -> int:
        """The early accuracy is a mean over so many rounds."""
        return min(EARLY_ROUNDS, self.horizon)

    @property
    def steady_tests(self) -> int:
        """The steady count waits until the mean of so many tests in a row reaches the target.

        They span a tenth of the rounds, but at most ten. Rare tests must not leave just one.
        """
        span = min(ceil(self.horizon / 10), STEADY_SPAN)
        tests_in_span = ceil(span / self.test_period)
        fewest = min(span, FEWEST_STEADY_TESTS)
        return max(tests_in_span, fewest, 1)

    def mixing_period(self, variant: VariantEntry) -> int | None:
        """Return a variant's mixing period, or else the shortest of those that end in its phase."""
        return variant.mixing_period or self.shortest_periods.get(last_phase(variant))

    @cached_property
    def shortest_periods(self) -> dict[str, int]:
        """Each phase has the shortest mixing period of the variants that end in it, if any mix."""
        periods: dict[str, list[int]] = {}
        for variant in self.variants:
            if variant.mixing_period:
                periods.setdefault(last_phase(variant), []).append(variant.mixing_period)
        return {phase: min(periods[phase]) for phase in periods}


def last_phase(variant: VariantEntry) -> str:
    return "train" if variant.rounds else "warmup"


def lengths_of(variants: list[VariantEntry]) -> list[int]:
    """Return the number of rounds of each variant that has any."""
    return [variant.rounds for variant in variants if variant.rounds]


def problems_of(study: StudyEntry) -> list[Problem]:
    """Return a study's problems in the manifest's order, so that `variant.problem` indexes them."""
    problems = [Problem(study, entry, []) for entry in study.problems]
    for variant in study.variants:
        problems[variant.problem].variants.append(variant)
    return problems
