"""A study's problems, with all that its plan fixes about how their variants are compared."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, lcm

from fedrepro.analysis.names import settings_text, sweep_identity
from fedrepro.store.manifest import ProblemEntry, StudyEntry, VariantEntry

EARLY_ROUNDS = 100
STEADY_SPAN, FEWEST_TESTS = 10, 3


@dataclass(frozen=True, eq=False)
class Problem:
    """The variants that share their data, their partition and where the labels lie."""

    study: StudyEntry
    entry: ProblemEntry
    variants: list[VariantEntry]

    @property
    def name(self) -> str:
        """Such as `concentration=0.1`. It is empty in a study of one problem."""
        return settings_text(self.entry.settings)

    @cached_property
    def rows(self) -> dict[str, list[VariantEntry]]:
        """The variants of each row. Only a tuned sweep has several."""
        rows: dict[str, list[VariantEntry]] = {}
        for variant in self.variants:
            rows.setdefault(variant.row, []).append(variant)
        return rows

    @cached_property
    def tuned(self) -> set[str]:
        """The names of the rows whose value is chosen on the validation split."""
        labels = {label for grid in self.study.tuned.values() for label in grid}
        return {variant.row for variant in self.variants if variant.label in labels}

    @cached_property
    def untuned(self) -> set[str]:
        """The names of the rows that are values of a sweep, with no validation split to choose."""
        sweeps: dict[str, dict[str, str]] = {}
        for variant in self.variants:
            if variant.sweep and variant.row not in self.tuned:
                sweeps.setdefault(sweep_identity(variant), {})[variant.row] = repr(variant.sweep)
        return {row for rows in sweeps.values() if len(set(rows.values())) > 1 for row in rows}

    @cached_property
    def baseline(self) -> str | None:
        """The name of the baseline's row, if this problem has it."""
        labels = set(self.study.baseline)
        return next((variant.row for variant in self.variants if variant.label in labels), None)

    @cached_property
    def horizon(self) -> int:
        """The round up to which every run is counted, however long it is itself.

        It is the baseline's last, so that no rival gains by rounds that the baseline never had.
        Without a baseline it is the study's last. If the runs are all shorter than that, or all
        longer, it is the last round of those that come nearest.
        """
        stated = int(self.study.settings["rounds"])
        baseline = self.rows[self.baseline] if self.baseline else []
        lengths = lengths_of(baseline) or lengths_of(self.variants) or [stated]
        if stated > max(lengths):
            return max(lengths)
        return max(stated, min(lengths))

    @cached_property
    def test_period(self) -> int:
        """The rounds between the tests that all its variants have."""
        return lcm(*(variant.evaluate_every for variant in self.variants))

    @cached_property
    def tested_rounds(self) -> list[int]:
        """The rounds from 1 whose tests count, so that no run gains by how often it is tested."""
        return [*range(self.test_period, self.horizon, self.test_period), self.horizon]

    @property
    def early_rounds(self) -> int:
        return min(EARLY_ROUNDS, self.horizon)

    @property
    def steady_tests(self) -> int:
        """How many tests in a row must have their mean at the target, for the steady count.

        They span a tenth of the rounds, but at most ten. Rare tests must not leave just one.
        """
        rounds = min(ceil(self.horizon / 10), STEADY_SPAN)
        return max(ceil(rounds / self.test_period), min(rounds, FEWEST_TESTS), 1)

    def mixing_period(self, variant: VariantEntry) -> int | None:
        """Return the variant's own, or else the shortest of those that end in the same phase."""
        if variant.mixing_period:
            return variant.mixing_period
        return self.shortest_periods.get(bool(variant.rounds))

    @cached_property
    def shortest_periods(self) -> dict[bool, int]:
        """The shortest mixing period of the variants that have rounds, and of those with none."""
        periods: dict[bool, list[int]] = {}
        for variant in self.variants:
            if variant.mixing_period:
                periods.setdefault(bool(variant.rounds), []).append(variant.mixing_period)
        return {has_rounds: min(found) for has_rounds, found in periods.items()}


def lengths_of(variants: list[VariantEntry]) -> list[int]:
    return [variant.rounds for variant in variants if variant.rounds]


def problems_of(study: StudyEntry) -> list[Problem]:
    problems = [Problem(study, entry, []) for entry in study.problems]
    for variant in study.variants:
        problems[variant.problem].variants.append(variant)
    return problems
