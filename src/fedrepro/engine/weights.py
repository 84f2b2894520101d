"""Arithmetic on whole models."""

from collections.abc import Iterable, Sequence
from math import inf

import torch
from torch import Tensor, nn

Weights = dict[str, Tensor]


class Diverged(Exception):
    """A model or a loss is no longer finite."""


def weights_of(model: nn.Module) -> Weights:
    return {name: tensor.clone() for name, tensor in model.state_dict().items()}


def average(models: Sequence[Weights], importance: Iterable[float] | None = None) -> Weights:
    """The weighted mean, batch-norm statistics included. Integer counters stay integers."""
    given = [1.0] * len(models) if importance is None else [float(each) for each in importance]
    if not (0 < (total := sum(given)) < inf and min(given) >= 0):
        raise ValueError(f"average needs importances ≥ 0, and one above 0. It was given {given}")
    parts = [(model, each / total) for model, each in zip(models, given, strict=True) if each]
    mean = {}
    for name, like in models[0].items():
        exact = like.is_floating_point()
        summed = torch.zeros_like(like, dtype=None if exact else torch.float64)
        for model, share in parts:
            summed.add_(model[name], alpha=share)
        mean[name] = summed if exact else summed.round().to(like.dtype)
    return mean


def is_finite(weights: Weights) -> bool:
    return bool(torch.stack([tensor.sum().float() for tensor in weights.values()]).isfinite().all())
