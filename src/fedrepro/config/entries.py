"""Reads one entry of a study's `methods`, and gives each of its settings to what it belongs to.

A setting belongs to the entry's method, to its selector or optimiser, or else to the study.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path

from fedrepro.config.overrides import LABEL_SETTINGS, OVERRIDABLE, overridden, with_labels_nested
from fedrepro.config.parts import DEFAULT_PARTNERS, Part, find_part_class, role_of, setting_name
from fedrepro.config.presets import Values
from fedrepro.config.reading import validated
from fedrepro.config.registry import component_name
from fedrepro.config.sections import MethodEntry, Study, where_it_belongs
from fedrepro.engine.algorithm import Method
from fedrepro.errors import InputError, suggestion, within

MAX_RUNS = 20_000


@dataclass(frozen=True)
class SweepPoint:
    """A point is an entry with one value for each swept setting. With no sweep, there is one."""

    stated: Values
    """The entry states these settings. Those of a selector or an optimiser have a dot."""
    parts: dict[str, Part]
    """The method, the selector and the optimiser are listed by their roles."""
    study: Study
    """The point's study includes any settings that the entry overrides."""


class ListedMethod:
    """A listed method is the entry at one position of a study's `methods`."""

    def __init__(self, study: Study, position: int, base: Path) -> None:
        self.study = study
        self.position = position
        self.base = base

        typed = study.methods[position]
        settings = {"method": typed} if isinstance(typed, str) else dict(typed)
        head = {key: settings.pop(key) for key in ("method", "label", "sweep") if key in settings}
        with within("methods"):
            entry = validated(MethodEntry, head)
            self.name = component_name(entry.method)
        self.label = entry.label or ""
        self.sweep = entry.sweep

        with within(f"method '{self.name}'"):
            self.check_sweep()
            self.method = find_part_class(self.name, "method", study, base)
            # A plug-in may have a setting named `selector` or `optimiser`, which is then its own.
            self.partner_roles = [
                role for role in DEFAULT_PARTNERS if role not in self.method.defaults
            ]
            self.fixed = with_partners_dotted(settings, self.partner_roles)

    def check_sweep(self) -> None:
        points = prod(len(values) for values in self.sweep.values())
        if not 0 < points * len(self.study.seeds) <= MAX_RUNS:
            raise InputError(f"sweep: give each setting values, for at most {MAX_RUNS:,} runs.")

    def points(self) -> Iterator[SweepPoint]:
        """Yield a point for each combination of the swept values."""
        with within(f"method '{self.name}'"):
            for combination in product(*self.sweep.values()):
                swept = dict(zip(self.sweep, combination, strict=True))
                swept = with_partners_dotted(swept, self.partner_roles)
                both = self.fixed.keys() & swept.keys()
                if both:
                    raise InputError(f"{min(both)} is both set and swept.")
                yield self.point(self.fixed | swept)

    def point(self, stated: Values) -> SweepPoint:
        for_method, for_study = self.divide(stated)
        study = overridden(self.study, for_study, self.base)
        method = self.method.create(for_method)
        if isinstance(method.component, Method):
            method.component.scenario = study.scenario

        parts = {"method": method}
        for_partners = stated
        if not stated.get("optimiser"):
            others = {name: value for name, value in stated.items() if name != "optimiser"}
            for_partners = studys_optimiser(self.study) | others
        for role in self.partner_roles:
            parts[role] = create_partner(role, for_partners, self.study, self.base)
        return SweepPoint(stated, parts, study)

    def divide(self, stated: Values) -> tuple[Values, Values]:
        """Return the settings that the method has, and those that are left for the study."""
        values = {name: value for name, value in stated.items() if not self.is_a_partners(name)}
        for_method = {}
        for_study = {}
        for name, value in with_labels_nested(values, self.study).items():
            if name in self.method.defaults:
                for_method[name] = value
            elif name in OVERRIDABLE:
                for_study[name] = value
            else:
                raise InputError(f"{name}: this method has no such setting. {self.hint_for(name)}")
        return for_method, for_study

    def is_a_partners(self, setting: str) -> bool:
        """Return whether a setting names the selector or the optimiser, or is one of theirs."""
        return role_of(setting) in self.partner_roles

    def hint_for(self, unknown_setting: str) -> str:
        known = {*self.method.defaults, *OVERRIDABLE, *LABEL_SETTINGS, *MethodEntry.model_fields}
        return where_it_belongs(unknown_setting) or suggestion(unknown_setting, known)


def with_partners_dotted(values: Values, roles: Iterable[str]) -> Values:
    """Write `optimiser: {name: fedprox, mu: 1}` as `optimiser: fedprox` and `optimiser.mu: 1`."""
    dotted = dict(values)
    for role in roles:
        if not isinstance(values.get(role), dict):
            continue
        nested = dict(values[role])
        if "name" not in nested:
            raise InputError(f"{role}: give it a `name`, as in {{name: {DEFAULT_PARTNERS[role]}}}.")
        dotted[role] = nested.pop("name")
        for name, value in nested.items():
            setting = setting_name(role, name)
            if setting in values:
                raise InputError(f"{setting} is given twice.")
            dotted[setting] = value
    return dotted


def studys_optimiser(study: Study) -> Values:
    """Return the study's `optimiser` as dotted settings, for the entries that name none."""
    return with_partners_dotted({"optimiser": study.optimiser}, ["optimiser"])


def create_partner(role: str, dotted: Values, study: Study, base: Path) -> Part:
    """Return the selector or the optimiser that these settings name, or else the default one."""
    typed = dotted.get(role) or DEFAULT_PARTNERS[role]
    prefix = f"{role}."
    values = {key.removeprefix(prefix): dotted[key] for key in dotted if key.startswith(prefix)}
    with within(role):
        if not isinstance(typed, str):
            raise InputError(f"name one, not {typed!r}. To try several, list them under `sweep`.")
        partner = find_part_class(component_name(typed, role), role, study, base)
        unknown = values.keys() - partner.defaults.keys()
        if unknown:
            known = ", ".join(partner.defaults) or "none"
            raise InputError(f"{partner.name} has no setting '{min(unknown)}'. It has {known}.")
        return partner.create(values)
