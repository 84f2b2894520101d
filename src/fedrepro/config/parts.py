"""An algorithm has three parts, each with a role: a method, a selector and an optimiser.

This module finds the class that a user names for a role, and gives it its settings.
"""

import inspect
from dataclasses import dataclass
from pathlib import Path

from fedrepro.config.presets import Values
from fedrepro.config.reading import validated
from fedrepro.config.registry import METHODS, built_in_ancestor, component_reference
from fedrepro.config.sections import Study, where_it_belongs
from fedrepro.engine.algorithm import Component, Method, Optimiser, Selector
from fedrepro.errors import InputError
from fedrepro.plugins.loading import Reference, describe_users_error
from fedrepro.settings import Settings

DEFAULT_PARTNERS = {"selector": "random", "optimiser": "fedavg"}
"""A method's partners are its selector and its optimiser. It has these if it names none."""
BASE_CLASSES: dict[str, tuple[type[Component], ...]] = {
    "method": (Selector, Method),  # a selector that is named as the method runs with FedAvg
    "selector": (Selector,),
    "optimiser": (Optimiser,),
}
NOUNS = {Selector: "a selector", Method: "a method", Optimiser: "an optimiser"}


@dataclass(frozen=True)
class Part:
    """A part is a method, a selector or an optimiser, with its name and its settings."""

    name: str
    reference: Reference
    component: Component
    defaults: Values
    """The part would have these settings if its entry of `methods` gave none."""

    @property
    def label(self) -> str:
        """A part's label is the one that its own class declares, or else the class's name."""
        kind = type(self.component)
        return str(vars(kind).get("label") or kind.__name__)

    def takes_settings_of(self, method: str) -> bool:
        """Return whether that method's `method_settings` apply to this part."""
        return method in (self.name, built_in_ancestor(type(self.component)))


@dataclass(frozen=True)
class PartClass:
    """A part class is the class that a name stands for, with the settings that a study gives it."""

    name: str
    reference: Reference
    kind: type[Component]
    defaults: Values

    def create(self, values: Values) -> Part:
        """Return a part that has these settings, and the defaults for all others."""
        settings = settings_for(self.kind, self.defaults | values)
        try:
            component = self.kind.create(settings.model_dump())
        except Exception as error:
            cause = describe_users_error(error, [Path(inspect.getfile(self.kind))])
            raise InputError(cause or f"its __init__ must take no arguments: {error}") from error
        return Part(self.name, self.reference, component, self.defaults)


def find_part_class(name: str, role: str, study: Study, base: Path) -> PartClass:
    """Load the class that is named for a role, and apply the study's `method_settings` to it."""
    reference = component_reference(name, base, role)
    kind = load_class(reference, role)
    values = inherited_settings(kind, study) | study.method_settings.get(name, {})
    defaults = settings_for(kind, values).model_dump(mode="json")
    return PartClass(name, reference, kind, defaults)


def load_class(reference: Reference, role: str) -> type[Component]:
    """Return the class that a reference names, or refuse it if it cannot play this role."""
    kind = reference.load()
    if not (isinstance(kind, type) and issubclass(kind, BASE_CLASSES[role])):
        wanted = "Selector, Method or SemiSupervised" if role == "method" else role.title()
        raise InputError(f"{reference.target} must be a subclass of {wanted}.")
    nouns = [noun for base_class, noun in NOUNS.items() if issubclass(kind, base_class)]
    if len(nouns) > 1:
        raise InputError(
            f"{reference.target} is both {nouns[0]} and {nouns[1]}. Let it inherit from only one."
        )
    if not isinstance(kind.settings, Settings):
        raise InputError(f"{reference.target}: write `settings = MySettings()`, with brackets.")
    return kind


def settings_for(kind: type[Component], values: Values) -> Settings:
    """Validate these values as a class's settings, with the class's defaults for the rest."""
    return validated(type(kind.settings), kind.settings.model_dump() | values, where_it_belongs)


def inherited_settings(kind: type[Component], study: Study) -> Values:
    """Return the `method_settings` of the built-in that a class is, or inherits from.

    Where a subclass has set a default itself, that default holds instead.
    """
    ancestor = built_in_ancestor(kind)
    if ancestor is None:
        return {}
    defaults = kind.settings
    ancestors_defaults = Reference(METHODS[ancestor]).load().settings
    inherited = {}
    for name, value in study.method_settings.get(ancestor, {}).items():
        is_set_anew = defaults is not ancestors_defaults and name in defaults.model_fields_set
        if is_set_anew or not hasattr(defaults, name):
            continue
        if getattr(defaults, name) == getattr(ancestors_defaults, name):
            inherited[name] = value
    return inherited


def setting_name(role: str, name: str) -> str:
    """Return what an entry calls a part's setting: `anneal` for a method, but `optimiser.mu`."""
    return name if role == "method" else f"{role}.{name}"


def role_of(setting: str) -> str:
    """Return what stands before the dot in a setting's name, which for a partner is its role."""
    return setting.partition(".")[0]
