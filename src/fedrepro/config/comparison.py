"""A study's problems, and in each the sweeps that are tuned and the baseline."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from fedrepro.config.presets import Values
from fedrepro.config.studies import Study
from fedrepro.config.variants import PROBLEM, Variant, has_rounds, overridable
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import Summary
from fedrepro.errors import InputError

Summaries = Callable[[DataSpec], Summary]


def problem_settings(study: Study) -> Values:
    """Return the settings that pose a study's problem. `labels` is there by its parts."""
    values = overridable(study)
    return {name: values[name] for name in sorted(PROBLEM - {"labels"})}


def problem_key(study: Study) -> tuple[DataSpec, str]:
    return study.dataset, repr(problem_settings(study))


@dataclass(frozen=True)
class Problem:
    """The variants that share their data, their partition and where the labels lie."""

    variants: list[Variant]
    data: Summary

    @property
    def study(self) -> Study:
        return self.variants[0].study

    def is_tuned(self, variant: Variant) -> bool:
        return bool(variant.choices and (self.study.validation or self.data.validation))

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


def problems_of(variants: list[Variant], summaries: Summaries) -> list[Problem]:
    groups: dict[object, list[Variant]] = {}
    for variant in variants:
        groups.setdefault(problem_key(variant.study), []).append(variant)
    return [Problem(group, summaries(group[0].study.dataset)) for group in groups.values()]


def tuned_sweeps(problems: list[Problem]) -> dict[str, list[str]]:
    return {
        name: [variant.label for variant in variants]
        for problem in problems
        for name, variants in problem.entries.items()
        if problem.is_tuned(variants[0])
    }


def check_metric(study: Study, variants: list[Variant], labels: list[str]) -> None:
    """`labels` are the baseline's, and those of tuned sweeps."""
    if study.metric != "rounds_to_target":
        return
    for variant in variants:
        if variant.label in labels and not has_rounds(variant.method):
            raise InputError(
                f"metric: {variant.label} ends with its warm-up, so it has no rounds to target. "
                "It can be neither the baseline nor tuned by them."
            )


def baseline_labels(study: Study, problems: list[Problem]) -> list[str]:
    if study.baseline is None:
        return []
    try:
        return named_in_each(study.baseline, problems)
    except InputError:
        if "baseline" in study.stated:
            raise
        return []  # The preset's baseline is for the preset's methods.


def named_in_each(typed: str, problems: list[Problem]) -> list[str]:
    """Return the labels that `typed` names. One in any problem stands for its row in all."""
    variants = [variant for problem in problems for variant in problem.variants]
    row_of = {label: row for problem in problems for label, row in problem.rows.items()}
    spellings = (
        [v.label for v in variants if v.label == typed],
        [v.label for v in variants if row_of[v.label] == typed],
        [v.label for v in variants if v.name == typed],
        [v.label for v in variants if typed.lower() in (v.title.lower(), v.name)],
    )
    named = next(filter(None, spellings), [])
    rows = {row_of[label] for label in named}
    choices = "; ".join(variant.label for variant in variants)
    if not named:
        raise InputError(f"baseline: '{typed}' names no method. Use one of these labels: {choices}")
    found = []
    for problem in problems:
        entries = [e for e in problem.entries.values() if row_of[e[0].label] in rows]
        if len(entries) > 1:
            raise InputError(
                f"baseline: '{typed}' names {len(entries)} methods. "
                f"Use one of these labels: {choices}"
            )
        labels = [variant.label for entry in entries for variant in entry]
        if set(named) & set(labels) and set(labels) - set(named):
            raise InputError(
                f"baseline: '{typed}' is not one method, as a sweep's value is chosen on the "
                "validation split. Give the entry that you mean a `label`, and name that."
            )
        found += labels
    if len(found) == len(variants):
        raise InputError("baseline has no effect, as there is no other method. Leave it out.")
    return found
