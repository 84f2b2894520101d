"""Expands a study's `methods` into variants, and gives each its label. Start at `variants_of`."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from fedrepro.config.entries import (
    ListedMethod,
    SweepPoint,
    create_partner,
    studys_optimiser,
)
from fedrepro.config.overrides import (
    PROBLEM_SETTINGS,
    DataNames,
    overridable_values,
    problem_values,
)
from fedrepro.config.parts import (
    DEFAULT_PARTNERS,
    Part,
    load_class,
    role_of,
    setting_name,
    settings_for,
)
from fedrepro.config.presets import Values
from fedrepro.config.reading import duplicates
from fedrepro.config.registry import component_reference
from fedrepro.config.sections import Study
from fedrepro.engine.algorithm import Component, Method, Optimiser, Selector
from fedrepro.engine.training import LABELLED, ROUNDS, UNLABELLED, WARMUP, Training
from fedrepro.engine.users_code import is_built_in
from fedrepro.errors import InputError, within
from fedrepro.plugins.loading import Reference
from fedrepro.selection.uniform import Uniform

ComponentType = TypeVar("ComponentType", bound=Component)


@dataclass(frozen=True)
class Naming:
    """A variant's label, such as `CBAFed + Pow-d, lr=0.1`, is made of these pieces."""

    typed_label: str
    """If the entry gives a `label`, that replaces the parts' labels."""
    parts: dict[str, str]
    """The parts' labels are listed by role."""
    settings: Values
    """The label ends with these settings, as in `lr=0.1`."""

    def without(self, left_out: Container[str]) -> str:
        """Return the label without the parts that have these roles, and without these settings."""
        parts = [label for role, label in self.parts.items() if role not in left_out]
        values = [
            f"{name}={value}" for name, value in self.settings.items() if name not in left_out
        ]
        algorithm = self.typed_label or " + ".join(parts)
        return ", ".join([algorithm, *values])


@dataclass(frozen=True)
class Variant:
    """A variant is one method with one value for each setting. It has a run for each seed.

    An entry of `methods` may name a selector. With `methods: [fedcor]`, `name` is "fedcor" and
    `listed_part` is that selector, while `method`, which says how the clients train, is FedAvg.
    """

    naming: Naming
    parts: dict[str, Part]
    """The parts are listed by role. A default selector or optimiser is left out."""
    study: Study
    """The variant's study includes any settings that its entry overrides."""
    changes: Values
    """The variant differs in these settings from an entry that gives the method's name alone."""
    sweep: Values
    """The variant has one value for each setting that its entry sweeps."""
    problem: Values
    """Variants pose the same problem if they agree in these settings."""
    position: int
    """The variant's entry stands at this position in `methods`."""
    stated: Values
    """The entry states these settings. Those of a selector or an optimiser have a dot."""

    @property
    def listed_part(self) -> Part:
        """The listed part is the method or the selector that the entry gives as `method`."""
        return self.parts["method"]

    @property
    def name(self) -> str:
        """A variant's name is what its entry gives as `method`."""
        return self.listed_part.name

    @cached_property
    def label(self) -> str:
        return self.naming.without(())

    @property
    def title(self) -> str:
        """A variant's title is its label without the swept values."""
        return self.naming.without(self.sweep)

    @property
    def problem_settings(self) -> set[str]:
        """These settings pose the problem, unless a plug-in has its own of the same name."""
        return PROBLEM_SETTINGS - self.listed_part.defaults.keys()

    @property
    def tunable_settings(self) -> set[str]:
        """A swept setting can be tuned unless it is one that poses the problem."""
        return self.sweep.keys() - self.problem_settings

    @property
    def components(self) -> list[Component]:
        return [part.component for part in self.parts.values()]

    @property
    def has_own_code(self) -> bool:
        return not all(map(is_built_in, self.components))

    @property
    def method(self) -> Method:
        """The method is FedAvg if the entry gives a selector as its `method`."""
        return self.component_of(Method, default=Method)

    @property
    def selector(self) -> Selector:
        return self.component_of(Selector, default=Uniform)

    @property
    def draws_uniformly(self) -> bool:
        """A variant draws its clients as plain FedAvg does, unless it names another selector."""
        return type(self.selector) is Uniform

    @property
    def optimiser(self) -> Optimiser:
        return self.component_of(Optimiser, default=Optimiser)

    def component_of(
        self, kind: type[ComponentType], default: type[ComponentType]
    ) -> ComponentType:
        """Return the variant's component of this kind, or a new `default` if it has none."""
        for component in self.components:
            if isinstance(component, kind):
                return component
        return default.create({})

    def reference_of(self, component: Component) -> Reference:
        """Return where a component's class is. One that the entry does not name is built in."""
        kind = type(component)
        for part in self.parts.values():
            if type(part.component) is kind:
                return part.reference
        return Reference(f"{kind.__module__}:{kind.__name__}")

    @property
    def training(self) -> Training:
        """The method may use only those training settings that suit the study's labels."""
        if self.study.has_few_labels:
            return self.study.using(ROUNDS, LABELLED, UNLABELLED, WARMUP)
        return self.study.using(ROUNDS, LABELLED)


def variants_of(study: Study, base: Path) -> list[Variant]:
    """Return a variant for each entry of `methods`, or one for each point of the entry's sweep."""
    check_shared_settings(study, base)
    data_names = DataNames()
    variants = []
    for position in range(len(study.methods)):
        entry = ListedMethod(study, position, base)
        variants += [variant_at(point, entry, data_names) for point in entry.points()]
    repeated = duplicates(variant.label for variant in variants)
    if repeated:
        raise InputError(f"two methods have the label '{repeated[0]}'. Give each its own `label`.")
    return variants


def check_shared_settings(study: Study, base: Path) -> None:
    """Validate `method_settings` and `optimiser` first, so that no entry is blamed for them."""
    for name, values in study.method_settings.items():
        with within(f"method_settings of {name}"):
            kind = load_class(component_reference(name, base), "method")
            settings_for(kind, values)
    create_partner("optimiser", studys_optimiser(study), study, base)


def variant_at(point: SweepPoint, entry: ListedMethod, data_names: DataNames) -> Variant:
    """Return the variant at one point of an entry's sweep."""
    parts = parts_in_use(point)
    defaults = default_values(point, entry.study, data_names)
    values = actual_values(point, data_names)

    # A partner's settings may come from the study's `optimiser`, and not only from the entry.
    candidates = [name for name in point.stated if not entry.is_a_partners(name)]
    candidates += [name for name in values if entry.is_a_partners(name) and role_of(name) in parts]
    changes = {name: values[name] for name in candidates if values[name] != defaults[name]}
    sweep = {name: values[name] for name in entry.sweep}

    return Variant(
        naming=naming_of(entry, parts, changes, sweep),
        parts=parts,
        study=point.study,
        changes=changes,
        sweep=sweep,
        problem=problem_values(point.study, data_names),
        position=entry.position,
        stated=point.stated,
    )


def parts_in_use(point: SweepPoint) -> dict[str, Part]:
    """Return the method, and each partner but a default one. Without rounds, none is used."""
    method = point.parts["method"]
    if not has_rounds(method.component):
        return {"method": method}
    return {
        role: part for role, part in point.parts.items() if part.name != DEFAULT_PARTNERS.get(role)
    }


def has_rounds(component: Component) -> bool:
    """Return whether a method trains for rounds, and does not end with its warm-up."""
    if isinstance(component, Method):
        return component.adapt(Training()).rounds > 0
    return True


def default_values(point: SweepPoint, study: Study, data_names: DataNames) -> Values:
    """Return the value that each setting would have if the entry did not give it."""
    values = overridable_values(study, data_names) | DEFAULT_PARTNERS
    for role, part in point.parts.items():
        values |= {setting_name(role, name): value for name, value in part.defaults.items()}
    return values


def actual_values(point: SweepPoint, data_names: DataNames) -> Values:
    """Return the value that each setting has, once it has been validated."""
    values = overridable_values(point.study, data_names)
    for role, part in point.parts.items():
        values[role] = part.name
        settings = part.component.settings.model_dump(mode="json")
        values |= {setting_name(role, name): value for name, value in settings.items()}
    return values


def naming_of(
    entry: ListedMethod, parts: dict[str, Part], changes: Values, sweep: Values
) -> Naming:
    """Return the pieces of a label. A typed label is followed by the swept values alone."""
    labels = {role: part.label for role, part in parts.items()}
    if entry.label:
        return Naming(entry.label, labels, sweep)
    shown = changes | sweep
    for role in entry.partner_roles:
        shown.pop(role, None)  # the partner's label says it
    return Naming("", labels, shown)
