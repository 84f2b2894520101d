"""Expands a study's `methods` into arms: one method with one value for every setting."""

import inspect
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from pydantic import Field

from fedrepro.data.partition import PartitionSettings
from fedrepro.engine.parts import Method, Part, Selector
from fedrepro.engine.training import LABELLED, ROUNDS, UNLABELLED, WARMUP, Training
from fedrepro.errors import InputError, suggestion
from fedrepro.plan.config import Study, Text, elsewhere, repeated, study_of, within
from fedrepro.plan.plugins import users_fault
from fedrepro.plan.presets import Values
from fedrepro.plan.reading import validated
from fedrepro.plan.registry import Reference, built_in_ancestor, method_name, method_reference
from fedrepro.settings import Settings

MAX_RUNS = 20_000
OVERRIDABLE = {*Training.model_fields, *PartitionSettings.model_fields, "device"}


class Entry(Settings):
    method: str
    """A built-in method's name, or `file.py:Class`."""
    label: Text | None = None
    """Its name in tables and figures, unique in the study."""
    sweep: dict[str, list[Any]] = Field(default_factory=dict)
    """Lists of values for some settings. Each combination is run."""


@dataclass(frozen=True)
class Arm:
    name: str
    label: str
    reference: Reference
    part: Part
    study: Study
    """The study, with any of its settings that the entry overrides."""
    changes: Values
    sweep: Values
    position: int
    """That of its entry in `methods`."""
    stated: Values
    """The settings that its entry gives."""

    @property
    def family(self) -> set[str]:
        """The names under which `method_settings` concerns it."""
        ancestor = built_in_ancestor(type(self.part))
        return {self.name, ancestor[0]} if ancestor else {self.name}

    @property
    def method(self) -> Method:
        """A selector named alone means FedAvg with it."""
        return self.part if isinstance(self.part, Method) else Method.create({})

    @property
    def training(self) -> Training:
        """The settings that its method may choose from."""
        partly_labelled = (UNLABELLED, WARMUP) if self.study.labelled_clients is not None else ()
        return self.study.using(ROUNDS, LABELLED, *partly_labelled)


def arms_of(study: Study, base: Path) -> list[Arm]:
    for name, values in study.method_settings.items():
        with within(f"method_settings of {name}"):
            configured(load_part(method_reference(name, base)), values)
    arms = [arm for position in range(len(study.methods)) for arm in expand(study, position, base)]
    if twice := repeated(arm.label for arm in arms):
        raise InputError(f"two methods have the label '{twice[0]}'. Give each its own `label`.")
    return arms


def load_part(reference: Reference) -> type[Part]:
    kind = reference.load()
    if not (isinstance(kind, type) and issubclass(kind, Selector | Method)):
        raise InputError(f"{reference.target} must be a subclass of Selector or SemiSupervised.")
    if issubclass(kind, Selector) and issubclass(kind, Method):
        raise InputError(
            f"{reference.target} is both a selector and a method. Let it inherit from only one."
        )
    if not isinstance(kind.settings, Settings):
        raise InputError(f"{reference.target}: write `settings = MySettings()`, with brackets.")
    return kind


def configured(kind: type[Part], values: Values) -> Settings:
    return validated(type(kind.settings), kind.settings.model_dump() | values, elsewhere)


def inherited(kind: type[Part], study: Study) -> Values:
    """A subclass gets its ancestor's `method_settings`, but for the defaults that it set itself."""
    if not (found := built_in_ancestor(kind)):
        return {}
    name, ancestor = found
    own = kind.settings.model_fields_set if kind.settings is not ancestor.settings else set()
    return {
        key: value
        for key, value in study.method_settings.get(name, {}).items()
        if key not in own and getattr(kind.settings, key, ...) == getattr(ancestor.settings, key)
    }


def expand(study: Study, position: int, base: Path) -> list[Arm]:
    typed = study.methods[position]
    given = {"method": typed} if isinstance(typed, str) else dict(typed)
    with within("methods"):
        entry = validated(
            Entry, {key: given.pop(key) for key in Entry.model_fields if key in given}
        )
        name = method_name(entry.method)
    with within(f"method '{name}'"):
        if "selector" in given:
            raise InputError(
                "`selector` is reserved: methods and selectors cannot be combined yet."
            )
        if both := given.keys() & entry.sweep.keys():
            raise InputError(f"{min(both)} is both set and swept.")
        if not 0 < prod(map(len, entry.sweep.values())) * len(study.seeds) <= MAX_RUNS:
            raise InputError(f"sweep: give each setting values, for at most {MAX_RUNS:,} runs.")
        reference = method_reference(name, base)
        kind = load_part(reference)
        values = inherited(kind, study) | study.method_settings.get(name, {})
        plain = configured(kind, values).model_dump(mode="json")
        defaults = study.model_dump(mode="json", include=OVERRIDABLE) | plain
        arms = []
        for combination in product(*entry.sweep.values()):
            typed_values = given | dict(zip(entry.sweep, combination, strict=True))
            part, own_study = resolve(kind, plain, typed_values, study, base)
            final = own_study.model_dump(mode="json") | part.settings.model_dump(mode="json")
            changes = {key: final[key] for key in typed_values if final[key] != defaults[key]}
            sweep = {key: final[key] for key in entry.sweep}
            shown = sweep if entry.label else changes | sweep
            title = entry.label or vars(kind).get("label") or kind.__name__
            label = ", ".join([title, *(f"{key}={value}" for key, value in shown.items())])
            arms.append(
                Arm(name, label, reference, part, own_study, changes, sweep, position, typed_values)
            )
        return arms


def resolve(
    kind: type[Part], plain: Values, values: Values, study: Study, base: Path
) -> tuple[Part, Study]:
    """Give each of an entry's settings to the method if it has it, and else to the study."""
    for key in values.keys() - plain.keys() - OVERRIDABLE:
        hint = elsewhere(key) or suggestion(key, {*plain, *OVERRIDABLE, *Entry.model_fields})
        raise InputError(f"{key}: this method has no such setting. {hint}")
    own = {key: value for key, value in values.items() if key in plain}
    if others := {key: value for key, value in values.items() if key not in plain}:
        study = study_of(study.stated | {"pretrained": study.pretrained} | others, base)
    settings = configured(kind, plain | own)
    try:
        return kind.create(settings.model_dump()), study
    except Exception as error:
        cause = users_fault(error, [Path(inspect.getfile(kind))])
        raise InputError(cause or f"its __init__ must take no arguments: {error}") from error
