"""Refuses a setting that the user states, and that has no effect on any run.

A setting may be stated in the study, in an entry of `methods`, or under `method_settings`. It has
an effect if one of the variants that it concerns uses it. `unused.py` says what a variant ignores.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from fedrepro.config.parts import setting_name
from fedrepro.config.presets import Values
from fedrepro.config.problems import Summaries
from fedrepro.config.registry import component_name
from fedrepro.config.sections import Study
from fedrepro.config.unused import Reasons, unused_settings
from fedrepro.config.variants import Variant
from fedrepro.errors import InputError

OVERRIDDEN = "the entry in `methods` overrides it"
UnusedByLabel = dict[str, Reasons]


@dataclass(frozen=True)
class StatedSetting:
    """A stated setting is one line that the user wrote, with what becomes of it in each variant."""

    description: str
    reasons: list[str | None]
    """Each variant that the setting concerns has a reason to ignore it, or None if it uses it."""

    @property
    def has_effect(self) -> bool:
        return not all(self.reasons)

    def refusal(self) -> str:
        distinct = dict.fromkeys(filter(None, self.reasons))
        return f"{self.description} has no effect, as {', and '.join(distinct)}. Leave it out."


def check_effects(study: Study, variants: list[Variant], summaries: Summaries) -> None:
    """Raise an InputError with a line for each stated setting that has no effect."""
    unused = {}
    for variant in variants:
        unused[variant.label] = unused_settings(variant, summaries(variant.study.dataset))
    settings = [
        *stated_in_study(study, variants, unused),
        *stated_in_entries(study, variants, unused),
        *stated_in_method_settings(study, variants, unused),
        *selectors_listed_as_methods(variants, unused),
    ]
    refusals = [setting.refusal() for setting in settings if not setting.has_effect]
    if refusals:
        raise InputError("\n".join(dict.fromkeys(refusals)))


def stated_in_study(
    study: Study, variants: list[Variant], unused: UnusedByLabel
) -> Iterator[StatedSetting]:
    """Yield the settings that stand beside `extends`. They concern every variant."""
    for name in without_empty(study.stated):
        reasons: list[str | None] = []
        for variant in variants:
            if overrides_study(variant, name):
                reasons.append(OVERRIDDEN)
            else:
                reasons.append(unused[variant.label].get(name))
        yield StatedSetting(name, reasons)


def overrides_study(variant: Variant, name: str) -> bool:
    """Return whether a variant's entry replaces the study's value of a setting."""
    if name in variant.listed_part.defaults:  # a plug-in's own setting, which shares the name
        return False
    if name == "optimiser":  # `changes` has the study's optimiser too
        return bool(variant.stated.get(name))
    return name in variant.changes


def stated_in_entries(
    study: Study, variants: list[Variant], unused: UnusedByLabel
) -> list[StatedSetting]:
    """Return the settings of the entries of `methods`. Each swept value counts by itself."""
    if "methods" not in study.stated:  # the entries are the preset's
        return []
    settings: dict[tuple[int, str, str], StatedSetting] = {}
    for variant in variants:
        for name, value in without_empty(variant.stated).items():
            identity = (variant.position, name, str(value))
            if identity not in settings:
                settings[identity] = StatedSetting(f"method '{variant.name}': {name}", [])
            settings[identity].reasons.append(unused[variant.label].get(name))
    return list(settings.values())


def stated_in_method_settings(
    study: Study, variants: list[Variant], unused: UnusedByLabel
) -> Iterator[StatedSetting]:
    """Yield the settings under `method_settings`. They concern the variants that use the method."""
    for method, values in study.stated.get("method_settings", {}).items():
        uses = list(uses_of(component_name(method), variants))
        for name in values:
            reasons: list[str | None] = []
            for variant, role in uses:
                setting = setting_name(role, name)
                if setting in variant.changes:
                    reasons.append(OVERRIDDEN)
                else:
                    reasons.append(unused[variant.label].get(setting))
            if not uses:
                reasons.append("`methods` does not list that method")
            yield StatedSetting(f"method_settings of {method}: {name}", reasons)


def selectors_listed_as_methods(
    variants: list[Variant], unused: UnusedByLabel
) -> list[StatedSetting]:
    """Return each selector that an entry gives as its `method`, and so states without the word."""
    by_entry: dict[int, StatedSetting] = {}
    for variant in variants:
        if variant.listed_part.component is variant.selector:
            selector = StatedSetting(f"the selector '{variant.name}'", [])
            by_entry.setdefault(variant.position, selector)
            by_entry[variant.position].reasons.append(unused[variant.label].get("selector"))
    return list(by_entry.values())


def uses_of(method: str, variants: list[Variant]) -> Iterator[tuple[Variant, str]]:
    """Yield each variant that has this method or a subclass of it, and the role that it plays."""
    for variant in variants:
        for role, part in variant.parts.items():
            if part.takes_settings_of(method):
                yield variant, role


def without_empty(stated: Values) -> Values:
    """Leave out null and empty lists, which ask for no effect."""
    return {name: value for name, value in stated.items() if value not in (None, [])}
