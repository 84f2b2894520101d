"""Says which fast path suits an algorithm. Planning reads this too, so it imports no torch."""

from collections.abc import Iterable

from fedrepro.engine.affine import AffineOptimiser
from fedrepro.engine.algorithm import Component, Method, Optimiser, Selector
from fedrepro.engine.training import Training
from fedrepro.engine.users_code import is_built_in

STACKED_MODEL = "mlp"
"""A CPU can train a whole cohort of this model in step."""
REPLAYED_MODELS = {
    "cnn",
    "small-cnn",
    "lenet",
    "resnet8",
    "resnet18",
    "vit-tiny",
    "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k",  # a job's name for vit-tiny
}
"""A replayed model draws no random numbers, and runs the same Python in every call."""
MOST_LANES = 4
SMALL_BATCH_PIXELS = 2**17
"""A larger batch keeps a GPU busy by itself, so more lanes would only take memory."""


def expects_fast_path(
    training: Training, method: Method, selector: Selector, optimiser: Optimiser, device: str
) -> bool:
    """Return whether most steps of a run should take its model's fast path, for the estimates."""
    if not training.fast_paths:
        return False
    if device == "cuda":
        components = [method, selector, optimiser]
        return is_replayed(training, components) and not method.trains_on_strong_views
    if training.model == STACKED_MODEL:
        return allows_stacking(optimiser) and not method.overrides("round")
    return allows_trimming(method, optimiser)


def allows_stacking(optimiser: Optimiser) -> bool:
    """Return whether the MLP's fast path, which never calls `correction`, suits an optimiser."""
    is_affine = isinstance(optimiser, AffineOptimiser) and is_built_in(optimiser)
    return is_affine or not optimiser.overrides("correction")


def allows_trimming(method: Method, optimiser: Optimiser) -> bool:
    """Return whether ResNet-18's fast path suits both. Users' code may look inside the model."""
    is_linear = type(optimiser) is Optimiser or optimiser.is_linear
    return is_built_in(method) and is_built_in(optimiser) and is_linear


def is_replayed(training: Training, components: Iterable[Component]) -> bool:
    """Return whether a GPU would replay a run's steps."""
    # A replayed step runs no Python, so it would miss users' code and any correction.
    for component in components:
        corrects = isinstance(component, Optimiser) and component.overrides("correction")
        if corrects or not is_built_in(component):
            return False
    is_suited = training.client_optimiser == "sgd" and training.model in REPLAYED_MODELS
    return training.fast_paths and is_suited


def lane_count(training: Training, method: Method) -> int:
    """Return how many clients may train side by side. Only replayed steps can overlap."""
    if method.trains_on_strong_views:
        return 1
    batch_pixels = training.batch_size * training.image_size**2
    return MOST_LANES if batch_pixels <= SMALL_BATCH_PIXELS else 1
