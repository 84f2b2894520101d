"""Arithmetic on whole models. Planning loads this with the methods, and must not import torch."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from math import inf
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor, nn

Weights = dict[str, "Tensor"]


class Diverged(Exception):
    """A model or a loss is no longer finite."""


def copy_of(weights: Weights) -> Weights:
    return {name: tensor.detach().clone() for name, tensor in weights.items()}


def weights_of(model: nn.Module) -> Weights:
    return copy_of(model.state_dict())


def as_file(weights: Weights) -> bytes:
    """Return the weights in the format safetensors, which takes no tied or permuted tensor."""
    import safetensors.torch

    plain = {name: tensor.contiguous().clone() for name, tensor in weights.items()}
    return safetensors.torch.save(plain)


def average(models: Sequence[Weights], importance: Iterable[float] | None = None) -> Weights:
    """Return the weighted mean, batch-norm statistics included."""
    given = [1.0] * len(models) if importance is None else [float(each) for each in importance]
    total = sum(given)
    if not (0 < total < inf and min(given) >= 0):
        raise ValueError(f"average needs importances ≥ 0, and one above 0. It was given {given}")
    counted = [model for model, weight in zip(models, given, strict=True) if weight]
    shares = [weight / total for weight in given if weight]
    return {name: mean_of([model[name] for model in counted], shares) for name in models[0]}


def mean_of(tensors: Sequence[Tensor], shares: Sequence[float]) -> Tensor:
    """A constant stays exactly as it is, and an integer counter stays an integer."""
    import torch

    first, *others = tensors
    if all(torch.equal(first, other) for other in others):
        return first.clone()
    is_real = first.is_floating_point()
    mean = torch.zeros_like(first, dtype=None if is_real else torch.float64)
    for tensor, share in zip(tensors, shares, strict=True):
        mean.add_(tensor, alpha=share)
    return mean if is_real else mean.round().to(first.dtype)


def masks_of(model: nn.Module) -> set[str]:
    """Return the names of a new model's tensors that hold −inf, or numbers nearly as large."""
    tensors = dict(model.named_buffers(remove_duplicate=False))
    tensors |= model.named_parameters(remove_duplicate=False)
    fixed = {name: tensor for name, tensor in tensors.items() if not tensor.requires_grad}
    return {name for name, tensor in fixed.items() if not tensor.float().sum().isfinite()}


def is_finite(weights: Weights, masks: Collection[str] = ()) -> bool:
    import torch

    sums = [tensor.sum().float() for name, tensor in weights.items() if name not in masks]
    return bool(torch.stack(sums).isfinite().all())
