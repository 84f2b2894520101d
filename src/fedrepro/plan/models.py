"""What only building a model can tell. That takes torch, so the planner seldom asks."""

from functools import cache, partial

from fedrepro.engine.algorithm import Shapes
from fedrepro.errors import InputError
from fedrepro.plugins.loading import Reference

CLASSES = 10
"""Stands in for the data's, which may not have been read yet."""


@cache
def timm_traits(name: str, side: int) -> list[str]:
    """Builds the model, which also refuses a size that it cannot take before any job starts."""
    from fedrepro.engine.backends.build import checked_model, suits_channels_last
    from fedrepro.models.timm_model import timm_model  # timm takes seconds to import

    model = checked_model(partial(timm_model, name=name), (3, side, side), 2, f"timm/{name}")
    return [] if suits_channels_last(model) else ["plain layout"]


def parameter_shapes(model: Reference, name: str, side: int, is_grey: bool) -> Shapes:
    from fedrepro.engine.backends.build import checked_model
    from fedrepro.jobs.recipe import builder_of

    builder = builder_of(model, name)
    try:
        built = checked_model(builder, (1 if is_grey else 3, side, side), CLASSES, name)
    except InputError:  # a user's images may be grey, and their model made for that
        built = checked_model(builder, (1, side, side), CLASSES, name)
    return {key: each.shape for key, each in built.named_parameters() if each.requires_grad}
