"""Answers the planner's questions about the code of a model, method, selector or optimiser."""

from collections.abc import Iterable
from functools import cache

from fedrepro.config.variants import Variant
from fedrepro.engine.algorithm import Component, Shapes
from fedrepro.engine.training import Training
from fedrepro.errors import InputError
from fedrepro.plan.code_traits import component_traits, reading_traits, vocabulary_of
from fedrepro.plan.keys import Fingerprint
from fedrepro.plan.known_models import KnownModel, known_models
from fedrepro.plan.models import PlannedModel
from fedrepro.plugins.fingerprint import own_code
from fedrepro.plugins.loading import Reference

MANY_CLIENTS = 100
"""With more clients, the momentum that each keeps is a large part of a run's memory."""


def needs_shapes(variant: Variant) -> bool:
    """Return whether planning a variant takes the shapes of its model's parameters.

    A model is built only where they matter, as torch takes seconds to import.
    """
    for component in variant.components:
        if component.overrides("check_model") or component.kept_models(2):
            return True
    return bool(variant.study.moments) and variant.study.clients > MANY_CLIENTS


class CodeInspector:
    """An inspector reads each file and builds each model at most once, so it serves one plan."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        self.fingerprint = fingerprint
        self.vocabulary = cache(vocabulary_of)
        self.quirks = cache(self._quirks)
        self.shapes = cache(self._shapes)

    def model_traits(self, model: PlannedModel) -> list[str]:
        """Return the facts about a model that corrections ask for. Our own models have none."""
        if model.timm_name:
            return self.quirks(model)
        if not model.is_users:
            return []
        # Users' models always had the plain layout, so that correction is not for them.
        quirks = [quirk for quirk in self.quirks(model) if quirk != "plain layout"]
        return quirks + reading_traits(self.vocabulary(model.reference))

    def component_traits(
        self, component: Component, reference: Reference, training: Training
    ) -> list[str]:
        """Return the facts about a component that corrections ask for. Our own have none."""
        if not reference.folder:
            return []
        return component_traits(component, self.vocabulary(reference), training)

    def checked_shapes(self, model: PlannedModel, components: Iterable[Component]) -> Shapes:
        """Return the shapes of the model's parameters, unless a component refuses the model."""
        shapes = self.shapes(model)
        for component in components:
            try:
                component.check_model(shapes, model.classes)
            except ValueError as error:
                raise InputError(str(error)) from error
        return shapes

    def is_extendable(self, component: Component, reference: Reference) -> bool:
        """Return whether the component's own class, and not a base class, says `extendable`.

        A class of ours says so of its code as shipped, which a user may have edited.
        """
        is_edited = any(name.startswith("fedrepro/") for name in self.unshipped_files(reference))
        is_declared = bool(vars(type(component)).get("extendable"))
        return is_declared and not is_edited

    def unshipped_files(self, reference: Reference) -> list[str]:
        """Return the names of the files that training with this code runs, and we did not ship."""
        files = self.fingerprint(("fedrepro.steps.train", reference.source))
        return list(own_code(files))

    def known_model(self, model: PlannedModel) -> KnownModel | None:
        """Return what we listed of a model, unless a user has edited the code that it holds for."""
        if self.unshipped_files(model.reference):
            return None
        return known_models().get(model.description)

    def _quirks(self, model: PlannedModel) -> list[str]:
        known = self.known_model(model)
        return known.quirks if known else model.quirks()

    def _shapes(self, model: PlannedModel) -> Shapes:
        known = self.known_model(model)
        return known.parameter_shapes if known else model.parameter_shapes()
