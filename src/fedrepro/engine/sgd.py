"""One step of SGD or Adam, in one pass over the weights, with no wait for the device."""

from typing import Any

import torch
from torch import Tensor

# torch.optim's classes would import the compiler, for seconds a job.
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from fedrepro.engine.training import Training

Velocities = list[Tensor | None]
"""Each parameter's momentum buffer, or None. Adam's second moments and step counts follow them."""


def at_rest(parameters: list[Tensor], training: Training) -> Velocities:
    if training.client_optimiser == "sgd":
        return [torch.zeros_like(each) if training.momentum else None for each in parameters]
    moments = [torch.zeros_like(each) for each in 2 * parameters]
    return [*moments, *(each.new_zeros((), dtype=torch.float32) for each in parameters)]


def as_it_lies(tensor: Tensor | None) -> Any:
    """The fused kernel transposes each channels-last gradient, only to throw that copy away."""
    if tensor is None or tensor.ndim != 4:
        return tensor
    return tensor.as_strided([tensor.numel()], [1])


@torch.no_grad()
def descend(
    parameters: list[Tensor],
    velocities: Velocities,
    lr: float,
    training: Training,
    skip: Tensor | None = None,
) -> None:
    """Clip the parameters' gradients, take a step along them, and clear them."""
    used = [index for index, each in enumerate(parameters) if each.grad is not None]
    gradients = [each.grad for each in parameters if each.grad is not None]
    excess = None
    if training.clip_norm:
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
        excess = ((norm + 1e-6) / training.clip_norm).clamp_min(1)
    weights = [as_it_lies(parameters[index]) for index in used]
    gradients = [as_it_lies(each) for each in gradients]
    first, *rest = (
        [as_it_lies(velocities[start + index]) for index in used]
        for start in range(0, len(velocities), len(parameters))
    )
    options: dict[str, Any] = {"lr": lr, "weight_decay": training.weight_decay, "maximize": False}
    options |= {"fused": True, "grad_scale": excess}
    options |= {"found_inf": None if skip is None else skip.float()}
    if training.client_optimiser == "sgd":
        options |= {"momentum": training.momentum, "dampening": 0, "nesterov": False}
        sgd(weights, gradients, first, **options)
    else:
        options |= {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}
        options |= {"decoupled_weight_decay": training.client_optimiser == "adamw"}
        adam(weights, gradients, first, rest[0], [], rest[1], **options)
    for each in parameters:
        each.grad = None
