"""Builds a run's first model, and picks the path that trains it."""

from collections.abc import Callable

import torch
from torch import nn

from fedrepro.engine.algorithm import Method, Optimiser, Selector
from fedrepro.engine.backends import stacked, trimmed
from fedrepro.engine.backends.general import Backend
from fedrepro.engine.backends.replay_rules import is_replayed, lane_count
from fedrepro.engine.backends.replayed import Replayed
from fedrepro.engine.dropout import draw_dropout
from fedrepro.engine.images import Images
from fedrepro.engine.working_copies import WorkingCopies, seed_torch
from fedrepro.errors import InputError
from fedrepro.streams import stream

Builder = Callable[[tuple[int, int, int], int], nn.Module]


def build_backend(
    builder: Builder,
    images: Images,
    classes: int,
    seed: int,
    method: Method,
    selector: Selector,
    optimiser: Optimiser,
) -> Backend:
    training, device = images.training, images.pixels.device

    def build() -> nn.Module:
        seed_torch(int(stream(seed, "weights").integers(2**63)), device)
        model = checked_model(builder, images.shape, classes, training.model).to(device)
        if suits_channels_last(model):
            model.to(memory_format=torch.channels_last)
        else:
            images.layout = torch.contiguous_format
        if training.model == "mlp":
            draw_dropout(model)
        if trimmed.applies(training, method, optimiser):
            trimmed.trim(model, torch.zeros(1, *images.shape, device=device))
        return model

    copies = WorkingCopies(build, training, device)
    if stacked.applies(training, optimiser, device):
        return stacked.StackedMlp(copies)
    if device.type == "cuda" and is_replayed(training, [method, selector, optimiser]):
        return Replayed(copies, images, lane_count(training, method))
    return Backend(copies)


def suits_channels_last(model: nn.Module) -> bool:
    """torch has no such layout for five axes, and oneDNN's issue 6035 corrupts memory."""
    corrupts = any(
        each.kernel_size == (1, 1) and each.stride != (1, 1) and 2 <= each.weight.shape[1] <= 15
        for each in model.modules()
        if isinstance(each, nn.Conv2d)
    )
    return not corrupts and all(each.ndim != 5 for each in (*model.parameters(), *model.buffers()))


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
