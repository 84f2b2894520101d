"""One step of SGD in one pass over the weights, with no wait for the device."""

import torch
from torch import Tensor
from torch.optim.sgd import sgd  # torch.optim.SGD would import the compiler, for seconds a job

from fedrepro.engine.training import Training

Velocities = list[Tensor | None]
"""Each parameter's momentum buffer, or None without momentum."""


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
            [parameters[index] for index in used],
            gradients,
            [velocities[index] for index in used],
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
