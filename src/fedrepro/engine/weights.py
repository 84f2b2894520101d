"""Does arithmetic on whole models. Planning loads this module, so it imports torch lazily."""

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
    if importance is None:
        importance = [1] * len(models)
    amounts = [float(amount) for amount in importance]
    total = sum(amounts)
    if not (0 < total < inf and min(amounts) >= 0):
        raise ValueError(f"average needs importances ≥ 0, and one above 0. It was given {amounts}")
    counted = [model for model, amount in zip(models, amounts, strict=True) if amount]
    shares = [amount / total for amount in amounts if amount]
    mean = {}
    for name in models[0]:
        tensors = [model[name] for model in counted]
        mean[name] = mean_of(tensors, shares)
    return mean


def mean_of(tensors: Sequence[Tensor], shares: Sequence[float]) -> Tensor:
    """Return the weighted mean. A constant stays exactly as it is, and an integer stays one."""
    import torch

    first, *others = tensors
    if all(torch.equal(first, other) for other in others):
        return first.clone()
    is_real = first.is_floating_point()
    dtype = first.dtype if is_real else torch.float64
    mean = torch.zeros_like(first, dtype=dtype)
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
    """Return whether all the tensors are finite, apart from those that `masks` names."""
    import torch

    sums = [tensor.sum().float() for name, tensor in weights.items() if name not in masks]
    return bool(torch.stack(sums).isfinite().all())
