"""Expands a study's `methods` into variants: one method with one value for every setting."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from pydantic import Field

from fedrepro.config.presets import Values
from fedrepro.config.reading import validated, within
from fedrepro.config.registry import built_in_ancestor, method_name, method_reference
from fedrepro.config.studies import Study, Text, elsewhere, repeated, study_of
from fedrepro.data.partition import PartitionSettings
from fedrepro.engine.algorithm import Component, Method, Selector
from fedrepro.engine.training import LABELLED, ROUNDS, UNLABELLED, WARMUP, Training
from fedrepro.errors import InputError, suggestion
from fedrepro.plugins.loading import Reference, users_fault
from fedrepro.selection.uniform import Uniform
from fedrepro.settings import Settings

MAX_RUNS = 20_000
OVERRIDABLE = {*Training.model_fields, *PartitionSettings.model_fields, "device"}


class MethodEntry(Settings):
    method: str
    """A built-in method's name, or `file.py:Class`."""
    label: Text | None = None
    """Its name in tables and figures, unique in the study."""
    sweep: dict[str, list[Any]] = Field(default_factory=dict)
    """Lists of values for some settings. Each combination is run."""


@dataclass(frozen=True)
class Variant:
    name: str
    label: str
    reference: Reference
    component: Component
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
        ancestor = built_in_ancestor(type(self.component))
        return {self.name, ancestor[0]} if ancestor else {self.name}

    @property
    def method(self) -> Method:
        """A selector named alone means FedAvg with it."""
        return self.component if isinstance(self.component, Method) else Method.create({})

    @property
    def selector(self) -> Selector:
        """A method named alone selects uniformly."""
        return self.component if isinstance(self.component, Selector) else Uniform.create({})

    def reference_of(self, component: Component) -> Reference:
        kind = type(component)
        built_in = Reference(f"{kind.__module__}:{kind.__name__}")
        return self.reference if kind is type(self.component) else built_in

    @property
    def training(self) -> Training:
        """The settings that its method may choose from."""
        partly_labelled = (UNLABELLED, WARMUP) if self.study.labelled_clients is not None else ()
        return self.study.using(ROUNDS, LABELLED, *partly_labelled)


def variants_of(study: Study, base: Path) -> list[Variant]:
    for name, values in study.method_settings.items():
        with within(f"method_settings of {name}"):
            configured(load_component(method_reference(name, base)), values)
    variants = [each for at in range(len(study.methods)) for each in expand(study, at, base)]
    if twice := repeated(each.label for each in variants):
        raise InputError(f"two methods have the label '{twice[0]}'. Give each its own `label`.")
    return variants


def load_component(reference: Reference) -> type[Component]:
    kind = reference.load()
    if not (isinstance(kind, type) and issubclass(kind, Selector | Method)):
        raise InputError(
            f"{reference.target} must be a subclass of Selector, Method or SemiSupervised."
        )
    if issubclass(kind, Selector) and issubclass(kind, Method):
        raise InputError(
            f"{reference.target} is both a selector and a method. Let it inherit from only one."
        )
    if not isinstance(kind.settings, Settings):
        raise InputError(f"{reference.target}: write `settings = MySettings()`, with brackets.")
    return kind


def configured(kind: type[Component], values: Values) -> Settings:
    return validated(type(kind.settings), kind.settings.model_dump() | values, elsewhere)


def inherited(kind: type[Component], study: Study) -> Values:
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


def expand(study: Study, position: int, base: Path) -> Iterator[Variant]:
    typed = study.methods[position]
    given = {"method": typed} if isinstance(typed, str) else dict(typed)
    with within("methods"):
        entry = validated(
            MethodEntry, {key: given.pop(key) for key in MethodEntry.model_fields if key in given}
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
        kind = load_component(reference)
        values = inherited(kind, study) | study.method_settings.get(name, {})
        plain = configured(kind, values).model_dump(mode="json")
        defaults = study.model_dump(mode="json", include=OVERRIDABLE) | plain
        for combination in product(*entry.sweep.values()):
            stated = given | dict(zip(entry.sweep, combination, strict=True))
            component, own = resolve(kind, plain, stated, study, base)
            final = own.model_dump(mode="json") | component.settings.model_dump(mode="json")
            changes = {key: final[key] for key in stated if final[key] != defaults[key]}
            sweep = {key: final[key] for key in entry.sweep}
            shown = sweep if entry.label else changes | sweep
            title = entry.label or vars(kind).get("label") or kind.__name__
            label = ", ".join([title, *(f"{key}={value}" for key, value in shown.items())])
            yield Variant(name, label, reference, component, own, changes, sweep, position, stated)


def resolve(
    kind: type[Component], plain: Values, values: Values, study: Study, base: Path
) -> tuple[Component, Study]:
    """Give each of an entry's settings to the method if it has it, and else to the study."""
    for key in values.keys() - plain.keys() - OVERRIDABLE:
        hint = elsewhere(key) or suggestion(key, {*plain, *OVERRIDABLE, *MethodEntry.model_fields})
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
