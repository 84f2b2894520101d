"""A study's problems, and in each the sweeps that are tuned and the baseline."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fedrepro.config.studies import Study
from fedrepro.config.variants import Variant
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import Summary
from fedrepro.errors import InputError

Summaries = Callable[[DataSpec], Summary]


@dataclass(frozen=True)
class PosedProblem:
    """The variants of one problem, before they are written to the manifest."""

    variants: list[Variant]
    data: Summary

    @property
    def study(self) -> Study:
        return self.variants[0].study

    @property
    def has_validation(self) -> bool:
        return bool(self.study.validation or self.data.validation)

    @property
    def has_own_code(self) -> bool:
        return any(variant.has_own_code for variant in self.variants)

    def is_tuned(self, variant: Variant) -> bool:
        return bool(variant.choices) and self.has_validation

    def entry_name(self, variant: Variant) -> str:
        """Return the name under which a variant is compared, which a tuned sweep's values share."""
        if self.is_tuned(variant):
            return f"{variant.naming.without(variant.choices)}, tuned"
        return variant.label

    @cached_property
    def entries(self) -> dict[str, list[Variant]]:
        entries: dict[str, list[Variant]] = {}
        for variant in self.variants:
            entries.setdefault(self.entry_name(variant), []).append(variant)
        return entries

    @cached_property
    def rows(self) -> dict[str, str]:
        """For each label, its entry's name without the problem's settings, if that is distinct."""
        short = {name: self.short_name(variants[0]) for name, variants in self.entries.items()}
        uses = Counter(short.values())
        return {
            variant.label: short[name] if uses[short[name]] == 1 else name
            for name, variants in self.entries.items()
            for variant in variants
        }

    def short_name(self, variant: Variant) -> str:
        if self.is_tuned(variant):
            return f"{variant.naming.without(variant.posed | variant.choices)}, tuned"
        return variant.naming.without(variant.posed)


def posed_problems(variants: list[Variant], summaries: Summaries) -> list[PosedProblem]:
    groups: dict[object, list[Variant]] = {}
    for variant in variants:
        groups.setdefault(repr(variant.problem), []).append(variant)
    return [PosedProblem(group, summaries(group[0].study.dataset)) for group in groups.values()]


def tuned_sweeps(problems: list[PosedProblem]) -> dict[str, list[str]]:
    """Return the labels of each tuned sweep. Two problems may have one of the same name."""
    grids: dict[str, list[str]] = {}
    for position, problem in enumerate(problems, 1):
        for name, variants in problem.entries.items():
            if problem.is_tuned(variants[0]):
                distinct = f"{name} (problem {position})" if name in grids else name
                grids[distinct] = [variant.label for variant in variants]
    return grids


def baseline_labels(study: Study, problems: list[PosedProblem]) -> list[str]:
    if study.baseline is None:
        return []
    try:
        return named_in_each(study.baseline, problems)
    except InputError:
        if "baseline" in study.stated:
            raise
        return []  # The preset's baseline is for the preset's methods.


def named_in_each(typed: str, problems: list[PosedProblem]) -> list[str]:
    """Return the labels of the row that `typed` names, in all the problems that have it."""
    row_of = {label: row for problem in problems for label, row in problem.rows.items()}
    variants = [variant for problem in problems for variant in problem.variants]
    named = labels_named(typed, variants, row_of)
    rows = {row_of[label] for label in named}
    if len(rows) != 1:
        several = f"{len(rows)} methods" if rows else "no method"
        labels = "; ".join(row_of)
        raise InputError(f"baseline: '{typed}' names {several}. Use one of these labels: {labels}")
    for grid in tuned_sweeps(problems).values():
        if named & set(grid) and not named >= set(grid):
            raise InputError(
                f"baseline: '{typed}' is not one method, as a sweep's value is chosen on the "
                "validation split. Give the entry that you mean a `label`, and name that."
            )
    if set(row_of.values()) == rows:
        raise InputError("baseline has no effect, as there is no other method. Leave it out.")
    return [label for label, row in row_of.items() if row in rows]


def labels_named(typed: str, variants: list[Variant], row_of: dict[str, str]) -> set[str]:
    """Take `typed` for a label, else for a row, else for a method, and last in any case."""
    readings = (
        {v.label for v in variants if v.label == typed},
        {v.label for v in variants if row_of[v.label] == typed},
        {v.label for v in variants if v.name == typed},
        {v.label for v in variants if Path(v.name).name == typed},
        {v.label for v in variants if typed.lower() in (v.title.lower(), v.name)},
    )
    return next(filter(None, readings), set())
