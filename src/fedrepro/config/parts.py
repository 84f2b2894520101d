"""The selector and the optimiser that an entry of `methods` joins to its method."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from fedrepro.config.presets import Values
from fedrepro.config.reading import validated
from fedrepro.config.registry import built_in_ancestor, component_name, component_reference
from fedrepro.config.studies import Study, elsewhere
from fedrepro.engine.algorithm import Component, Method, Optimiser, Selector
from fedrepro.errors import InputError, within
from fedrepro.plugins.loading import Reference, users_fault
from fedrepro.settings import Settings

DEFAULTS = {"selector": "random", "optimiser": "fedavg"}
KINDS: dict[str, tuple[type[Component], ...]] = {
    "method": (Selector, Method),
    "selector": (Selector,),
    "optimiser": (Optimiser,),
}


@dataclass(frozen=True)
class Part:
    name: str
    reference: Reference
    component: Component
    plain: Values
    """The settings that it would have if the entry gave none."""

    @property
    def label(self) -> str:
        kind = type(self.component)
        return str(vars(kind).get("label") or kind.__name__)

    @property
    def family(self) -> set[str]:
        """The names under which `method_settings` concerns it."""
        ancestor = built_in_ancestor(type(self.component))
        return {self.name, ancestor[0]} if ancestor else {self.name}


def load_kind(reference: Reference, role: str) -> type[Component]:
    kind = reference.load()
    if not (isinstance(kind, type) and issubclass(kind, KINDS[role])):
        wanted = "Selector, Method or SemiSupervised" if role == "method" else role.title()
        raise InputError(f"{reference.target} must be a subclass of {wanted}.")
    if len(both := [each for each in (Selector, Method, Optimiser) if issubclass(kind, each)]) > 1:
        first, second = (
            f"{'an' if k is Optimiser else 'a'} {k.__name__.lower()}" for k in both[:2]
        )
        raise InputError(
            f"{reference.target} is both {first} and {second}. Let it inherit from only one."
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


def plain_settings(kind: type[Component], name: str, study: Study) -> Values:
    values = inherited(kind, study) | study.method_settings.get(name, {})
    return configured(kind, values).model_dump(mode="json")


def created(kind: type[Component], values: Values) -> Component:
    settings = configured(kind, values)
    try:
        return kind.create(settings.model_dump())
    except Exception as error:
        cause = users_fault(error, [Path(inspect.getfile(kind))])
        raise InputError(cause or f"its __init__ must take no arguments: {error}") from error


def dotted(values: Values, roles: Iterable[str]) -> Values:
    """`optimiser: {name: fedprox, mu: 1}` as `optimiser: fedprox` and `optimiser.mu: 1`."""
    flat = dict(values)
    for role in (role for role in roles if isinstance(values.get(role), dict)):
        inner = dict(values[role])
        if "name" not in inner:
            raise InputError(f"{role}: give it a `name`, as in {{name: {DEFAULTS[role]}}}.")
        flat[role] = inner.pop("name")
        for key, value in inner.items():
            if f"{role}.{key}" in values:
                raise InputError(f"{role}.{key} is given twice.")
            flat[f"{role}.{key}"] = value
    return flat


def partner(role: str, flat: Values, study: Study, base: Path) -> Part:
    typed, prefix = flat.get(role) or DEFAULTS[role], f"{role}."
    with within(role):
        if not isinstance(typed, str):
            raise InputError(f"name one, not {typed!r}. To try several, list them under `sweep`.")
        name = component_name(typed, role)
        kind = load_kind(reference := component_reference(name, base, role), role)
        plain = plain_settings(kind, name, study)
        own = {k.removeprefix(prefix): v for k, v in flat.items() if k.startswith(prefix)}
        if unknown := own.keys() - plain.keys():
            has = f"It has {', '.join(plain)}." if plain else "It has none."
            raise InputError(f"{name} has no setting '{min(unknown)}'. {has}")
        return Part(name, reference, created(kind, plain | own), plain)
