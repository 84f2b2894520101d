"""Takes a step of SGD or Adam, in one pass over the weights, with no wait for the device."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

# torch.optim's classes would import the compiler, for seconds a job.
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from fedrepro.engine.training import Training

Velocities = list[Tensor | None]
"""Velocities are a momentum buffer or None for each parameter. Adam appends its other state."""


def zero_velocities(parameters: list[Tensor], training: Training) -> Velocities:
    """Return the velocities of a client that has taken no step yet."""
    if training.client_optimiser != "sgd":
        first_moments = [torch.zeros_like(parameter) for parameter in parameters]
        second_moments = [torch.zeros_like(parameter) for parameter in parameters]
        step_counts = [parameter.new_zeros((), dtype=torch.float32) for parameter in parameters]
        return [*first_moments, *second_moments, *step_counts]
    if training.momentum:
        return [torch.zeros_like(parameter) for parameter in parameters]
    return [None] * len(parameters)


def flat_in_memory(tensor: Tensor | None) -> Any:
    """Return a convolution's tensor as a vector over the same memory, and any other as it is.

    The fused kernel would transpose each channels-last gradient, only to throw that copy away.
    """
    if tensor is None or tensor.ndim != 4:
        return tensor
    return tensor.as_strided([tensor.numel()], [1])


def flat_at(tensors: Sequence[Tensor | None], indices: list[int]) -> list[Any]:
    """Return the tensors at these indices, in the form that the fused kernel takes."""
    return [flat_in_memory(tensors[index]) for index in indices]


def clipping_divisor(gradients: list[Tensor], clip_norm: float | None) -> Tensor | None:
    """Return what to divide the gradients by, so that their norm is at most `clip_norm`."""
    if not clip_norm:
        return None
    norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
    return ((norm + 1e-6) / clip_norm).clamp_min(1)


@torch.no_grad()
def descend(
    parameters: list[Tensor],
    velocities: Velocities,
    lr: float,
    training: Training,
    skip: Tensor | None = None,
) -> None:
    """Clip the parameters' gradients, take a step along them unless `skip`, and clear them."""
    gradients = [parameter.grad for parameter in parameters]
    used = [index for index, gradient in enumerate(gradients) if gradient is not None]
    used_gradients = [gradient for gradient in gradients if gradient is not None]
    # The kernel's options for mixed precision serve to clip, and to skip the step.
    options: dict[str, Any] = {
        "grad_scale": clipping_divisor(used_gradients, training.clip_norm),
        "found_inf": None if skip is None else skip.float(),
        "lr": lr,
        "weight_decay": training.weight_decay,
        "maximize": False,
        "fused": True,
    }
    if training.client_optimiser == "sgd":
        sgd(
            flat_at(parameters, used),
            flat_at(gradients, used),
            flat_at(velocities, used),
            momentum=training.momentum,
            dampening=0,
            nesterov=False,
            **options,
        )
    else:
        count = len(parameters)
        adam(
            flat_at(parameters, used),
            flat_at(gradients, used),
            exp_avgs=flat_at(velocities, used),
            exp_avg_sqs=flat_at(velocities[count:], used),
            max_exp_avg_sqs=[],
            state_steps=flat_at(velocities[2 * count :], used),
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            decoupled_weight_decay=training.client_optimiser == "adamw",
            **options,
        )
    for parameter in parameters:
        parameter.grad = None
