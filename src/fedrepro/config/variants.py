"""Expands a study's `methods` into variants: one method with one value for every setting."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

from fedrepro.config import parts
from fedrepro.config.parts import DEFAULTS, Part
from fedrepro.config.presets import Values
from fedrepro.config.reading import validated
from fedrepro.config.registry import component_name, component_reference
from fedrepro.config.studies import Study, Text, elsewhere, repeated, study_of
from fedrepro.data.labels import LabelSettings
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.spec import DataSpec
from fedrepro.engine.algorithm import Component, Method, Optimiser, Selector
from fedrepro.engine.training import LABELLED, ROUNDS, UNLABELLED, WARMUP, Training
from fedrepro.engine.users_code import is_built_in
from fedrepro.errors import InputError, suggestion, within
from fedrepro.plugins.loading import Reference
from fedrepro.selection.uniform import Uniform
from fedrepro.settings import Settings

Kind = TypeVar("Kind", bound=Component)

MAX_RUNS = 20_000
IN_LABELS = {f"labels.{name}": name for name in LabelSettings.model_fields}
PROBLEM = {"dataset", *PartitionSettings.model_fields, *IN_LABELS}
"""The settings that pose a problem. All others are a method's choices."""
OVERRIDABLE = {"dataset", *Training.model_fields, *PartitionSettings.model_fields, "device"}


class MethodEntry(Settings):
    method: str
    """A built-in method's name, or `file.py:Class`."""
    selector: str | dict[str, Any] = "random"
    """Who trains: a name, `file.py:Class`, or a mapping of `name` and settings."""
    optimiser: str | dict[str, Any] | None = None
    """How updates are corrected and applied, named in the same way. Null: the study's."""
    label: Text | None = None
    """Its name in tables and figures, unique in the study."""
    sweep: dict[str, list[Any]] = Field(default_factory=dict)
    """Lists of values for settings such as `lr` or `optimiser.mu`. Each combination is run."""


class DataNames(dict[DataSpec, str]):
    """A distinct name for each data set of a study, though two may have the same title."""

    def __missing__(self, spec: DataSpec) -> str:
        name = spec.in_brief()
        namesakes = sum(other.in_brief() == name for other in self)
        self[spec] = f"{name} ({namesakes + 1})" if namesakes else name
        return self[spec]


@dataclass(frozen=True)
class Naming:
    """What a variant's label is made of."""

    typed: str
    """The entry's `label`, which takes the place of the parts' names."""
    parts: dict[str, str]
    values: Values

    def without(self, left_out: Container[str]) -> str:
        """Return the label without these parts and settings."""
        names = [name for role, name in self.parts.items() if role not in left_out]
        values = [f"{key}={value}" for key, value in self.values.items() if key not in left_out]
        return ", ".join([self.typed or " + ".join(names), *values])


@dataclass(frozen=True)
class Variant:
    naming: Naming
    parts: dict[str, Part]
    """What its entry names as `method`, and any selector or optimiser but the default one."""
    study: Study
    """The study, with any of its settings that the entry overrides."""
    changes: Values
    sweep: Values
    problem: Values
    """Its values of the settings that pose a problem."""
    position: int
    """That of its entry in `methods`."""
    stated: Values
    """The settings that its entry gives. Those of a selector or an optimiser have a dot."""

    @cached_property
    def label(self) -> str:
        return self.naming.without(())

    @property
    def title(self) -> str:
        """Its label without the swept values."""
        return self.naming.without(self.sweep)

    @property
    def posed(self) -> set[str]:
        """The settings that pose its problem. A plug-in's own setting may have such a name too."""
        return PROBLEM - self.parts["method"].plain.keys()

    @property
    def choices(self) -> set[str]:
        """The swept settings that can be tuned."""
        return self.sweep.keys() - self.posed

    @property
    def name(self) -> str:
        return self.parts["method"].name

    @property
    def components(self) -> list[Component]:
        return [part.component for part in self.parts.values()]

    @property
    def has_own_code(self) -> bool:
        return not all(map(is_built_in, self.components))

    def component_of(self, kind: type[Kind], default: type[Kind]) -> Kind:
        return next((c for c in self.components if isinstance(c, kind)), default.create({}))

    @property
    def method(self) -> Method:
        """A selector named alone means FedAvg with it."""
        return self.component_of(Method, Method)

    @property
    def selector(self) -> Selector:
        return self.component_of(Selector, Uniform)

    @property
    def optimiser(self) -> Optimiser:
        return self.component_of(Optimiser, Optimiser)

    def reference_of(self, component: Component) -> Reference:
        kind = type(component)
        named = (each.reference for each in self.parts.values() if type(each.component) is kind)
        return next(named, Reference(f"{kind.__module__}:{kind.__name__}"))

    @property
    def training(self) -> Training:
        """The settings that its method may choose from."""
        partly_labelled = (UNLABELLED, WARMUP) if self.study.has_few_labels else ()
        return self.study.using(ROUNDS, LABELLED, *partly_labelled)


def variants_of(study: Study, base: Path) -> list[Variant]:
    for name, values in study.method_settings.items():
        with within(f"method_settings of {name}"):
            parts.configured(parts.load_kind(component_reference(name, base), "method"), values)
    parts.partner("optimiser", usual_optimiser(study), study, base)
    data_names = DataNames()
    positions = range(len(study.methods))
    variants = [each for at in positions for each in expand(study, at, base, data_names)]
    if twice := repeated(each.label for each in variants):
        raise InputError(f"two methods have the label '{twice[0]}'. Give each its own `label`.")
    return variants


def usual_optimiser(study: Study) -> Values:
    return parts.dotted({"optimiser": study.optimiser}, ["optimiser"])


def has_rounds(component: Component) -> bool:
    return not isinstance(component, Method) or bool(component.adapt(Training()).rounds)


def expand(study: Study, position: int, base: Path, data_names: DataNames) -> Iterator[Variant]:
    typed = study.methods[position]
    given = {"method": typed} if isinstance(typed, str) else dict(typed)
    with within("methods"):
        named = {key: given.pop(key) for key in ("method", "label", "sweep") if key in given}
        entry = validated(MethodEntry, named)
        name = component_name(entry.method)
    with within(f"method '{name}'"):
        if not 0 < prod(map(len, entry.sweep.values())) * len(study.seeds) <= MAX_RUNS:
            raise InputError(f"sweep: give each setting values, for at most {MAX_RUNS:,} runs.")
        kind = parts.load_kind(reference := component_reference(name, base), "method")
        plain = parts.plain_settings(kind, name, study)
        roles = [role for role in DEFAULTS if role not in plain]  # a plug-in's own setting wins
        given = parts.dotted(given, roles)
        for combination in product(*entry.sweep.values()):
            swept = parts.dotted(dict(zip(entry.sweep, combination, strict=True)), roles)
            if both := given.keys() & swept.keys():
                raise InputError(f"{min(both)} is both set and swept.")
            stated = given | swept
            own = {
                key: value for key, value in stated.items() if str(key).split(".")[0] not in roles
            }
            component, changed = resolve(kind, plain, own, study, base)
            chosen = {"method": Part(name, reference, component, plain)}
            flat = {key: value for key, value in stated.items() if value or key not in roles}
            flat = flat if "optimiser" in flat else usual_optimiser(study) | flat
            chosen |= {role: parts.partner(role, flat, study, base) for role in roles}
            yield variant(entry, chosen, study, changed, position, stated, data_names)


def variant(
    entry: MethodEntry,
    chosen: dict[str, Part],
    study: Study,
    own: Study,
    position: int,
    stated: Values,
    data_names: DataNames,
) -> Variant:
    plain = overridable(study, data_names) | DEFAULTS
    final = overridable(own, data_names)
    problem = problem_values(own, data_names)
    for role, part in chosen.items():
        prefix = "" if role == "method" else f"{role}."
        plain |= {prefix + key: value for key, value in part.plain.items()}
        values = part.component.settings.model_dump(mode="json")
        final |= {role: part.name} | {prefix + key: value for key, value in values.items()}
    roles = chosen.keys() - {"method"}
    joined = [role for role in DEFAULTS if role in roles and final[role] != DEFAULTS[role]]
    joined = joined if has_rounds(chosen["method"].component) else []
    keys = [key for key in stated if str(key).split(".")[0] not in roles]
    keys += [key for key in final if str(key).split(".")[0] in joined]
    changes = {key: final[key] for key in keys if final[key] != plain[key]}
    sweep = {key: final[key] for key in entry.sweep}
    kept = {role: chosen[role] for role in ("method", *joined)}
    shown = sweep if entry.label else {k: v for k, v in (changes | sweep).items() if k not in roles}
    naming = Naming(entry.label or "", {role: part.label for role, part in kept.items()}, shown)
    return Variant(naming, kept, own, changes, sweep, problem, position, stated)


def overridable(study: Study, data_names: DataNames) -> Values:
    values = study.model_dump(mode="json", include=OVERRIDABLE)
    values["dataset"] = data_names[study.dataset]
    return values | {key: (values["labels"] or {}).get(name) for key, name in IN_LABELS.items()}


def problem_values(study: Study, data_names: DataNames) -> Values:
    """Return the settings that pose a study's problem. `labels` is there by its parts."""
    values = overridable(study, data_names)
    return {name: values[name] for name in sorted(PROBLEM - {"labels"})}


def with_labels_joined(values: Values, study: Study) -> Values:
    """An amount, such as `labels.share`, takes the place of the one that the study has."""
    if not (inner := {name: values[key] for key, name in IN_LABELS.items() if key in values}):
        return values
    if "labels" in values:
        raise InputError(f"labels.{min(inner)}: `labels` is given too. Put a dot in each of them.")
    kept = {"at"} if inner.keys() - {"at"} else None
    usual = study.labels.model_dump(include=kept) if study.labels else {}
    return {key: values[key] for key in values if key not in IN_LABELS} | {"labels": usual | inner}


def resolve(
    kind: type[Component], plain: Values, values: Values, study: Study, base: Path
) -> tuple[Component, Study]:
    """Give each of an entry's settings to the method if it has it, and else to the study."""
    values = with_labels_joined(values, study)
    for key in values.keys() - plain.keys() - OVERRIDABLE:
        known = {*plain, *OVERRIDABLE, *IN_LABELS, *MethodEntry.model_fields}
        hint = elsewhere(key) or suggestion(key, known)
        raise InputError(f"{key}: this method has no such setting. {hint}")
    own = {key: value for key, value in values.items() if key in plain}
    if others := {key: value for key, value in values.items() if key not in plain}:
        study = study_of(study.stated | {"pretrained": study.pretrained} | others, base)
    component = parts.created(kind, plain | own)
    if isinstance(component, Method):
        component.scenario = study.scenario
    return component, study
