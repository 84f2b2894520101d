"""Linear layers of a whole cohort at once, which take their own steps of SGD.

Every tensor has the clients on its first axis. A step may concern only the first few of them.
Deltas are the loss's gradients by a layer's outputs, already multiplied by −lr.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fedrepro.engine.matmul import fastest_library


@dataclass
class Stacked:
    """One parameter y of each client. A step is y ← decay · y + push + change."""

    value: Tensor
    decay: float
    push: Tensor | None = None
    """It comes from the optimiser's correction, and is the same in every step."""
    changes: Tensor | None = None
    """Their sum so far, where the optimiser asks for the clients' gradients."""

    def step(self, change: Tensor) -> None:
        clients = len(change)
        value = self.value[:clients]
        torch.add(change, value, alpha=self.decay, out=value)
        if self.push is not None:
            value += self.push[:clients]
        if self.changes is not None:
            self.changes[:clients] += change


class Linear:
    def __init__(self, weight: Stacked, bias: Stacked) -> None:
        self.weight = weight
        self.bias = bias

    def forward(self, inputs: Tensor) -> Tensor:
        self.inputs, clients = inputs, len(inputs)
        return torch.baddbmm(
            self.bias.value[:clients, None], inputs, self.weight.value[:clients].mT
        )

    def backward(self, deltas: Tensor) -> Tensor:
        """Return the deltas of the inputs."""
        return torch.bmm(deltas, self.weight.value[: len(deltas)])

    def step(self, deltas: Tensor) -> None:
        self.weight.step(torch.bmm(deltas.mT, self.inputs))
        self.bias.step(deltas.sum(1))


class FirstLayer:
    """It holds the images as (client, image, pixel), and takes their positions as its inputs."""

    def __init__(self, weight: Stacked, bias: Stacked, pixels: Tensor) -> None:
        self.weight = weight
        self.bias = bias
        self.pixels = pixels

    def forward(self, positions: Tensor) -> Tensor:
        self.inputs, clients = rows_of(self.pixels, positions), len(positions)
        with fastest_library():
            outputs = torch.bmm(self.inputs, self.weight.value[:clients].mT)
        return outputs.add_(self.bias.value[:clients, None])

    def step(self, deltas: Tensor) -> None:
        with fastest_library():
            self.weight.step(torch.bmm(deltas.mT, self.inputs))
        self.bias.step(deltas.sum(1))

    def finish(self, steps: Sequence[int]) -> None:
        """Bring `weight` up to date, once each client has taken so many steps."""


class DualFirstLayer(FirstLayer):
    """The same layer in dual form, which is cheaper for clients with fewer images than pixels.

    Every change to the weights is a sum of images. So after t steps they are
    W = decayᵗ · W₀ + (1 + decay + … + decayᵗ⁻¹) · push + AᵀX, where A has a row for each image.
    A step then needs only A and the Gram matrix XXᵀ, and W is put together once, at the end.
    """

    def __init__(self, weight: Stacked, bias: Stacked, pixels: Tensor, grams: Tensor) -> None:
        super().__init__(weight, bias, pixels)
        self.grams = grams
        self.steps = 0
        with fastest_library():
            self.first_outputs = pixels @ weight.value.mT
            self.pushed_outputs = None if weight.push is None else pixels @ weight.push.mT
        self.coefficients = torch.zeros_like(self.first_outputs)  # A
        self.summed_deltas = None if weight.changes is None else self.coefficients.clone()

    def shares(self, steps: int) -> tuple[float, float]:
        """Return how much of W₀, and how much of the push, the weights hold after so many steps."""
        decay = self.weight.decay
        return decay**steps, steps if decay == 1 else (1 - decay**steps) / (1 - decay)

    def forward(self, positions: Tensor) -> Tensor:
        self.positions, clients = positions, len(positions)
        of_first, of_push = self.shares(self.steps)
        with fastest_library():
            outputs = torch.bmm(rows_of(self.grams, positions), self.coefficients[:clients])
        outputs.add_(rows_of(self.first_outputs, positions), alpha=of_first)
        if self.pushed_outputs is not None:
            outputs.add_(rows_of(self.pushed_outputs, positions), alpha=of_push)
        return outputs.add_(self.bias.value[:clients, None])

    def step(self, deltas: Tensor) -> None:
        self.coefficients[: len(deltas)].mul_(self.weight.decay)
        add_rows(self.coefficients, self.positions, deltas)
        if self.summed_deltas is not None:
            add_rows(self.summed_deltas, self.positions, deltas)
        self.bias.step(deltas.sum(1))
        self.steps += 1

    def finish(self, steps: Sequence[int]) -> None:
        weight = self.weight
        of_first, of_push = torch.tensor([self.shares(each) for each in steps]).T[..., None, None]
        weight.value *= of_first
        if weight.push is not None:
            weight.value.addcmul_(weight.push, of_push)
        with fastest_library():
            weight.value += self.coefficients.mT @ self.pixels
            if self.summed_deltas is not None:
                weight.changes = self.summed_deltas.mT @ self.pixels


def rows_of(per_image: Tensor, positions: Tensor) -> Tensor:
    """Positions count through all clients' images, one client after another."""
    rows = per_image.flatten(0, 1).index_select(0, positions.flatten())
    return rows.view(*positions.shape, -1)


def add_rows(per_image: Tensor, positions: Tensor, rows: Tensor) -> None:
    per_image.flatten(0, 1).index_add_(0, positions.flatten(), rows.flatten(0, 1))
