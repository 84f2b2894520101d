"""Says which runs a GPU replays, and on how many streams. Planning reads this without torch."""

from collections.abc import Iterable

from fedrepro.engine.algorithm import Component, Method, Optimiser
from fedrepro.engine.training import Training
from fedrepro.engine.users_code import is_built_in

REPLAYED_MODELS = {
    "cnn",
    "small-cnn",
    "lenet",
    "resnet8",
    "resnet18",
    "vit-tiny",
    "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k",  # a job's name for vit-tiny
}
"""These draw no random numbers, and run the same Python in every call."""
MOST_LANES = 4
SMALL_BATCH_PIXELS = 2**17
"""A larger batch keeps a GPU busy by itself, so more lanes would only take memory."""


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
