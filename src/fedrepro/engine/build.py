"""Builds a run's first model, and picks the path that trains it."""

from collections.abc import Callable

import torch
from torch import nn

from fedrepro.engine import stacked
from fedrepro.engine.images import Images
from fedrepro.engine.learner import Learner, seed_torch
from fedrepro.engine.trimmed import trim
from fedrepro.errors import InputError
from fedrepro.streams import stream

Builder = Callable[[tuple[int, int, int], int], nn.Module]


def build_learner(builder: Builder, images: Images, classes: int, seed: int) -> Learner:
    training, device = images.training, images.pixels.device
    seed_torch(int(stream(seed, "weights").integers(2**63)), device)
    model = checked_model(builder, images.shape, classes, training.model)
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if training.fast_paths and training.model == "resnet18":
        trim(model, torch.zeros(1, *images.shape, device=device))
    if training.fast_paths and stacked.applies(training, device):
        return stacked.StackedMlp(model, training, device)
    return Learner(model, training, device)


def checked_model(
    builder: Builder, shape: tuple[int, int, int], classes: int, name: str
) -> nn.Module:
    try:
        model = builder(shape, classes)
        if not isinstance(model, nn.Module):
            raise InputError(f"model: {name} must return a torch.nn.Module.")
        with torch.no_grad():
            output = model.eval()(torch.zeros(2, *shape))
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"model: {name} cannot take images of shape {shape}. Check it and `image_size`: {error}"
        ) from error
    if getattr(output, "shape", None) != (2, classes):
        raise InputError(f"model: {name} must give one logit for each of the {classes} classes.")
    return model
