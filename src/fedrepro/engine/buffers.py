"""Saves a model's buffers, such as batch norm's statistics, so that a pass can be undone."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from fedrepro.engine.transfer import copy_all


def alike_buffers(model: nn.Module) -> list[list[Tensor]]:
    """Group the buffers by type and shape, so that one operation can serve a whole group."""
    groups = defaultdict(list)
    for buffer in model.buffers():
        groups[buffer.dtype, buffer.shape].append(buffer)
    return list(groups.values())


def saved_buffers(model: nn.Module) -> list[Tensor]:
    """Return a copy of the model's buffers, stacked by group."""
    return [torch.stack(group) for group in alike_buffers(model)]


def restore_buffers_if(condition: Tensor, model: nn.Module, saved: list[Tensor]) -> None:
    """Put the saved buffers back if `condition` is true."""
    # A mask stands in for a branch, which would make the host wait for a GPU.
    for group, earlier in zip(alike_buffers(model), saved, strict=True):
        chosen = torch.where(condition, earlier, torch.stack(group))
        copy_all(group, chosen.unbind())
