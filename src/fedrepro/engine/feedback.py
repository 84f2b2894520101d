"""What a selector can learn from a client's turn."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fedrepro.engine.metrics import image_losses
from fedrepro.engine.weights import Diverged, Weights


@dataclass
class Trace:
    """The notes that a turn leaves. Tensors stay on the device until someone asks for them."""

    lr: float
    steps: int | Tensor = 0
    loss: float | Tensor = 0.0
    loss_count: int | Tensor = 0
    """These are the sum and the number of the steps' losses. A step may have none."""
    weights: Weights | None = None
    has_gradients: bool = False
    """Whether users' code made any. It is noted only where the optimiser corrects them."""
    first_epoch: Callable[[], Iterable[tuple[Tensor, Tensor]]] = list
    """Gives each batch, and its logits as training computed them."""


def mean_loss(traces: Sequence[Trace]) -> float | None:
    """Return the mean loss over the steps of these turns, or None if no step had a loss."""
    total = torch.as_tensor(sum(trace.loss for trace in traces))
    count = torch.zeros_like(total) + sum(trace.loss_count for trace in traces)
    loss, steps = torch.stack([total, count]).tolist()  # so that a GPU is waited for only once
    return float(loss / steps) if steps else None


class Feedback:
    """A client's answer to the global model."""

    def __init__(
        self,
        trace: Trace,
        received: Weights,
        labels: Tensor,
        count_report: Callable[[], None],
    ) -> None:
        self.lr, self.steps = trace.lr, int(trace.steps)
        self._trace, self._received = trace, received
        self._labels, self._count_report = labels, count_report

    def update(self) -> Weights:
        """Its trained parameters minus those that it received."""
        trained = self._trace.weights or self._received
        return {name: trained[name] - each for name, each in self._received.items()}

    def vector(self) -> Tensor:
        """The update, flattened."""
        return torch.cat([each.flatten() for each in self.update().values()])

    def losses(self) -> list[NDArray[np.float64]]:
        """For each batch of its first epoch, the loss on each image."""
        self._count_report()
        losses = [
            image_losses(logits, self._labels[batch].cpu().numpy())
            for batch, logits in self._trace.first_epoch()
        ]
        if not all(np.isfinite(each).all() for each in losses):
            raise Diverged
        return losses
