"""A study's problems, with all that its plan fixes about how their variants are compared."""

from dataclasses import dataclass
from functools import cached_property

from fedrepro.analysis.names import settings_text, sweep_identity
from fedrepro.store.manifest import ProblemEntry, StudyEntry, VariantEntry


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
        """The round at which every run is censored, however long it is itself.

        It is the baseline's last, so that no rival gains by rounds that the baseline never had.
        Without a baseline it is the study's last, unless all variants are shorter or all longer.
        """
        reference = self.variants
        if self.baseline and any(variant.rounds for variant in self.rows[self.baseline]):
            reference = self.rows[self.baseline]
        stated = int(self.study.settings["rounds"])
        lengths = [variant.rounds for variant in reference if variant.rounds] or [stated]
        return min(max(stated, min(lengths)), max(lengths))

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


def problems_of(study: StudyEntry) -> list[Problem]:
    problems = [Problem(study, entry, []) for entry in study.problems]
    for variant in study.variants:
        problems[variant.problem].variants.append(variant)
    return problems
