"""Copies tensors without making the host wait for a GPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch
    from torch import Tensor


def sent_to(device: torch.device, values: NDArray[Any] | Tensor) -> Tensor:
    """Return the host's values as a tensor on the device."""
    import torch

    tensor = torch.as_tensor(values)
    if device.type == "cpu":
        return tensor
    # From memory that is not pinned, a copy may wait for the GPU whatever `non_blocking` says.
    return tensor.pin_memory().to(device, non_blocking=True)


def copy_all(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    """Copy each source into its target, with one call for all of them."""
    import torch

    if targets:
        torch._foreach_copy_(list(targets), list(sources))
