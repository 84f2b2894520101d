"""FedIRM and RSCFed give each unlabelled client a mean teacher."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fedrepro.engine.weights import Weights, weights_of

if TYPE_CHECKING:
    from torch import Tensor

    from fedrepro.engine.client import Client

Memory = dict[int, tuple[Weights, int]]
"""Between rounds, the memory keeps each client's teacher: its weights, and its count of steps."""


def squared_distance(first: Tensor, second: Tensor) -> Tensor:
    """Return the squared difference, summed over the classes and averaged over the batch."""
    return (first - second).square().sum(1).mean()


def teacher_decay(step: int, limit: float) -> float:
    """Return a step's decay, which makes the teacher a plain mean until it reaches `limit`."""
    return min(1 - 1 / (step + 1), limit)


class Teacher:
    """A teacher is a moving average of a client's model, and starts as the first one received."""

    def __init__(self, client: Client, memory: Memory, decay: float) -> None:
        weights, self.steps = memory.get(client.id, (None, 0))
        self.model = client.twin(weights)
        self.decay = decay
        self.own = client.floats_of(self.model)
        self.students = client.floats_of(client.model)

    def follow(self) -> None:
        """Move toward the student, after each of its steps."""
        import torch

        share = 1 - teacher_decay(self.steps, self.decay)
        with torch.no_grad():
            torch._foreach_lerp_(self.own, self.students, share)
        self.steps += 1

    def memory(self) -> tuple[Weights, int]:
        return weights_of(self.model), self.steps
