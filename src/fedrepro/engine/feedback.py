"""Defines what a selector can learn from a client's turn."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fedrepro.engine.scoring import image_losses
from fedrepro.engine.weights import Diverged, Weights


@dataclass
class Trace:
    """A trace is what a turn notes. Its tensors stay on the device until someone asks for them."""

    lr: float
    steps: int | Tensor = 0
    loss: float | Tensor = 0.0
    """The loss is summed over the steps."""
    loss_count: int | Tensor = 0
    """Only the steps that had a loss count toward `loss_count`."""
    weights: Weights | None = None
    has_gradients: bool = False
    """A turn has gradients once users' code made any. Only a correcting optimiser has it noted."""
    first_epoch: Callable[[], Iterable[tuple[Tensor, Tensor]]] = list
    """Calling `first_epoch` gives each of its batches, with the logits that training computed."""


def mean_loss(traces: Sequence[Trace]) -> float | None:
    """Return the mean loss over the steps of these turns, or None if no step had a loss."""
    total = torch.as_tensor(sum(trace.loss for trace in traces))
    count = torch.zeros_like(total) + sum(trace.loss_count for trace in traces)
    loss, steps = torch.stack([total, count]).tolist()  # so that a GPU is waited for only once
    return float(loss / steps) if steps else None


class Feedback:
    """Feedback is a client's answer to the global model: its update, losses, rate and steps."""

    def __init__(
        self,
        trace: Trace,
        received: Weights,
        labels: Tensor,
        count_report: Callable[[], None],
    ) -> None:
        self.lr = trace.lr
        self.steps = int(trace.steps)
        self._trace = trace
        self._received = received
        self._labels = labels
        self._count_report = count_report

    def update(self) -> Weights:
        """Return the client's trained parameters minus those that it received."""
        received = self._received
        trained = self._trace.weights or received
        return {name: trained[name] - received[name] for name in received}

    def vector(self) -> Tensor:
        """Return the update as one vector."""
        parts = [change.flatten() for change in self.update().values()]
        return torch.cat(parts)

    def losses(self) -> list[NDArray[np.float64]]:
        """Return the loss on each image, for each batch of the client's first epoch."""
        self._count_report()
        losses = []
        for batch, logits in self._trace.first_epoch():
            batch_losses = image_losses(logits, self._labels[batch].cpu().numpy())
            if not np.isfinite(batch_losses).all():
                raise Diverged
            losses.append(batch_losses)
        return losses
