"""One step of SGD in one pass over the weights, with no wait for the device."""

import torch
from torch import Tensor
from torch.optim.sgd import sgd  # torch.optim.SGD would import the compiler, for seconds a job

from fedrepro.engine.training import Training

Velocities = list[Tensor | None]
"""Each parameter's momentum buffer, or None without momentum."""


def as_it_lies(tensor: Tensor) -> Tensor:
    """The fused kernel transposes each channels-last gradient, only to throw that copy away."""
    return tensor.as_strided([tensor.numel()], [1]) if tensor.ndim == 4 else tensor


def sgd_step(
    loss: Tensor,
    parameters: list[Tensor],
    velocities: Velocities,
    lr: float,
    training: Training,
    skip: Tensor | None = None,
) -> None:
    loss.backward()
    used = [index for index, each in enumerate(parameters) if each.grad is not None]
    gradients = [each.grad for each in parameters if each.grad is not None]
    excess = None
    if training.clip_norm:
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
        excess = ((norm + 1e-6) / training.clip_norm).clamp_min(1)
    with torch.no_grad():
        sgd(
            [as_it_lies(parameters[index]) for index in used],
            [as_it_lies(each) for each in gradients],
            [None if (each := velocities[index]) is None else as_it_lies(each) for index in used],
            fused=True,
            grad_scale=excess,
            found_inf=None if skip is None else skip.float(),
            weight_decay=training.weight_decay,
            momentum=training.momentum,
            lr=lr,
            dampening=0,
            nesterov=False,
            maximize=False,
        )
    for each in parameters:
        each.grad = None
