"""Groups a study's variants into problems and rows, and finds the row that is the baseline.

A row is one variant, or all the values of a sweep that is tuned on the validation split.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fedrepro.config.sections import Study
from fedrepro.config.variants import Variant
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import Summary
from fedrepro.errors import InputError

Summaries = Callable[[DataSpec], Summary]
"""A `Summaries` function returns the summary of any data set."""


@dataclass(frozen=True)
class PosedProblem:
    """A posed problem is the variants that share their data, partition and labels."""

    variants: list[Variant]
    data: Summary

    @property
    def study(self) -> Study:
        """All the variants share the problem's settings, so the first one's study serves."""
        return self.variants[0].study

    @property
    def has_validation(self) -> bool:
        return bool(self.study.validation or self.data.validation)

    @property
    def has_own_code(self) -> bool:
        return any(variant.has_own_code for variant in self.variants)

    def is_tuned(self, variant: Variant) -> bool:
        """Return whether a variant is one value of a sweep that the validation split decides."""
        return bool(variant.tunable_settings) and self.has_validation

    def full_row_name(self, variant: Variant) -> str:
        """Return the full name of a variant's row, which the values of a tuned sweep share."""
        return self.name_without(variant, set())

    def name_without(self, variant: Variant, settings: set[str]) -> str:
        """Return the name of a variant's row, without these settings."""
        if self.is_tuned(variant):
            return f"{variant.naming.without(settings | variant.tunable_settings)}, tuned"
        return variant.naming.without(settings)

    @cached_property
    def variants_by_row(self) -> dict[str, list[Variant]]:
        """The variants are grouped by the full name of their row."""
        by_row: dict[str, list[Variant]] = {}
        for variant in self.variants:
            by_row.setdefault(self.full_row_name(variant), []).append(variant)
        return by_row

    @cached_property
    def rows(self) -> dict[str, str]:
        """Each variant's label is listed with the name that tables give its row.

        A name leaves out the problem's settings, unless two rows would then have the same one.
        """
        short_names = {}
        for full_name, [first, *_] in self.variants_by_row.items():
            short_names[full_name] = self.name_without(first, first.problem_settings)
        uses = Counter(short_names.values())

        rows = {}
        for full_name, variants in self.variants_by_row.items():
            short_name = short_names[full_name]
            for variant in variants:
                rows[variant.label] = short_name if uses[short_name] == 1 else full_name
        return rows


def posed_problems(variants: list[Variant], summaries: Summaries) -> list[PosedProblem]:
    """Return the problems that these variants pose, in the order in which they first occur."""
    groups: dict[str, list[Variant]] = {}
    for variant in variants:
        groups.setdefault(repr(variant.problem), []).append(variant)
    return [PosedProblem(group, summaries(group[0].study.dataset)) for group in groups.values()]


def tuned_sweeps(problems: list[PosedProblem]) -> dict[str, list[str]]:
    """Return the labels of each tuned sweep's values, by the sweep's name."""
    sweeps: dict[str, list[str]] = {}
    for number, problem in enumerate(problems, 1):
        for name, variants in problem.variants_by_row.items():
            if problem.is_tuned(variants[0]):
                distinct_name = f"{name} (problem {number})" if name in sweeps else name
                sweeps[distinct_name] = [variant.label for variant in variants]
    return sweeps


def baseline_labels(study: Study, problems: list[PosedProblem]) -> list[str]:
    """Return the labels of the study's baseline, in all the problems that have it."""
    if study.baseline is None:
        return []
    try:
        return labels_of_row(study.baseline, problems)
    except InputError:
        if "baseline" in study.stated:
            raise
        return []  # The preset's baseline is for the preset's methods.


def labels_of_row(baseline: str, problems: list[PosedProblem]) -> list[str]:
    """Return the labels of the one row that `baseline` names, or refuse the name."""
    variants = []
    row_of: dict[str, str] = {}
    for problem in problems:
        variants += problem.variants
        row_of |= problem.rows

    named = labels_named(baseline, variants, row_of)
    rows = {row_of[label] for label in named}
    if len(rows) != 1:
        count = f"{len(rows)} methods" if rows else "no method"
        labels = "; ".join(row_of)
        raise InputError(f"baseline: '{baseline}' names {count}. Use one of these labels: {labels}")
    for sweep in tuned_sweeps(problems).values():
        if named.intersection(sweep) and not named.issuperset(sweep):
            raise InputError(
                f"baseline: '{baseline}' is not one method, as a sweep's value is chosen on the "
                "validation split. Give the entry that you mean a `label`, and name that."
            )
    if rows == set(row_of.values()):
        raise InputError("baseline has no effect, as there is no other method. Leave it out.")
    return [label for label, row in row_of.items() if row in rows]


def labels_named(typed: str, variants: list[Variant], row_of: dict[str, str]) -> set[str]:
    """Return the labels of the variants that `typed` names, by the first reading that fits any."""
    readings: list[Callable[[Variant], bool]] = [
        lambda variant: typed == variant.label,
        lambda variant: typed == row_of[variant.label],
        lambda variant: typed == variant.name,
        lambda variant: typed == Path(variant.name).name,  # a plug-in, without its folder
        lambda variant: typed.lower() in (variant.title.lower(), variant.name),
    ]
    for fits in readings:
        labels = {variant.label for variant in variants if fits(variant)}
        if labels:
            return labels
    return set()
