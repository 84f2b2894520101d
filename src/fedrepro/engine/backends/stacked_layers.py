"""These linear layers hold a whole cohort's weights at once, and take their own steps of SGD.

Every tensor has the clients on its first axis. A step may concern only the first few of them.
Deltas are the loss's gradients by a layer's outputs, already multiplied by −lr.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fedrepro.engine.matmul import fastest_library


@dataclass
class StackedParameter:
    """A stacked parameter has a y for each client. A step is y ← decay · y + push + change."""

    value: Tensor
    decay: float
    push: Tensor | None = None
    """The push comes from the optimiser's correction, and is the same in every step."""
    changes: Tensor | None = None
    """The changes so far are summed only if the optimiser asks for the clients' gradients."""

    def step(self, change: Tensor) -> None:
        clients = len(change)
        value = self.value[:clients]
        torch.add(change, value, alpha=self.decay, out=value)
        if self.push is not None:
            value += self.push[:clients]
        if self.changes is not None:
            self.changes[:clients] += change


class StackedLinear:
    """The MLP's later layers are stacked linear ones. Each keeps its latest inputs for `step`."""

    def __init__(self, weight: StackedParameter, bias: StackedParameter) -> None:
        self.weight = weight
        self.bias = bias

    def forward(self, inputs: Tensor) -> Tensor:
        self.inputs = inputs
        clients = len(inputs)
        bias = self.bias.value[:clients, None]
        return torch.baddbmm(bias, inputs, self.weight.value[:clients].mT)

    def backward(self, deltas: Tensor) -> Tensor:
        """Return the deltas of the inputs."""
        return torch.bmm(deltas, self.weight.value[: len(deltas)])

    def step(self, deltas: Tensor) -> None:
        self.weight.step(torch.bmm(deltas.mT, self.inputs))
        self.bias.step(deltas.sum(1))


class FirstLayer:
    """The first layer holds the images as (client, image, pixel), and is given their positions."""

    def __init__(self, weight: StackedParameter, bias: StackedParameter, pixels: Tensor) -> None:
        self.weight = weight
        self.bias = bias
        self.pixels = pixels

    def forward(self, positions: Tensor) -> Tensor:
        self.inputs = rows_of(self.pixels, positions)
        clients = len(positions)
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
    """The first layer's dual form is cheaper where there are fewer images than pixels.

    Every change to the weights is a sum of images. So after t steps they are
    W = decayᵗ · W₀ + (1 + decay + … + decayᵗ⁻¹) · push + AᵀX, where A has a row for each image.
    A step then needs only A and the Gram matrix XXᵀ, and W is put together once, at the end.
    """

    def __init__(
        self, weight: StackedParameter, bias: StackedParameter, pixels: Tensor, grams: Tensor
    ) -> None:
        super().__init__(weight, bias, pixels)
        self.grams = grams
        self.steps = 0
        self.pushed_outputs: Tensor | None = None
        self.summed_deltas: Tensor | None = None
        with fastest_library():
            self.first_outputs = pixels @ weight.value.mT
            if weight.push is not None:
                self.pushed_outputs = pixels @ weight.push.mT
        self.coefficients = torch.zeros_like(self.first_outputs)  # A
        if weight.changes is not None:
            self.summed_deltas = self.coefficients.clone()

    def shares(self, steps: int) -> tuple[float, float]:
        """Return how much of W₀, and how much of the push, the weights hold after so many steps."""
        decay = self.weight.decay
        of_first = decay**steps
        if decay == 1:
            return of_first, steps
        return of_first, (1 - of_first) / (1 - decay)

    def forward(self, positions: Tensor) -> Tensor:
        self.positions = positions
        clients = len(positions)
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
        shares_by_client = [self.shares(count) for count in steps]
        of_first, of_push = torch.tensor(shares_by_client).T[..., None, None]
        weight.value *= of_first
        if weight.push is not None:
            weight.value.addcmul_(weight.push, of_push)
        with fastest_library():
            weight.value += self.coefficients.mT @ self.pixels
            if self.summed_deltas is not None:
                weight.changes = self.summed_deltas.mT @ self.pixels


def rows_of(per_image: Tensor, positions: Tensor) -> Tensor:
    """Return the rows at these positions, which count through one client's images after another."""
    rows = per_image.flatten(0, 1).index_select(0, positions.flatten())
    return rows.view(*positions.shape, -1)


def add_rows(per_image: Tensor, positions: Tensor, rows: Tensor) -> None:
    """Add rows at these positions, which count as in `rows_of`."""
    per_image.flatten(0, 1).index_add_(0, positions.flatten(), rows.flatten(0, 1))
