"""Trains the first rounds of a run, in memory."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from math import inf

import torch

from fedrepro.data.partition import Partition
from fedrepro.data.prepared import Prepared
from fedrepro.engine.loop import Recipe, Run
from fedrepro.engine.state import RunState
from fedrepro.engine.weights import Weights
from fedrepro.selection.uniform import Uniform
from fedrepro.store.integrity import Row

TWINS = 4
EARLY_NUDGE, LATE_NUDGE = 1e-6, 1e-3
"""About ten times what float32 rounds off, and what that grows to within some rounds."""


def nudged(weights: Weights, size: float, seed: int) -> Weights:
    generator = torch.Generator().manual_seed(seed)
    return {
        name: each * (1 + size * torch.randn(each.shape, generator=generator).to(each))
        if each.is_floating_point()
        else each
        for name, each in weights.items()
    }


@dataclass(frozen=True)
class Stage:
    """A supervised warm-up, or a run's rounds."""

    recipe: Recipe
    data: Prepared
    partition: Partition
    device: torch.device
    start: RunState | None = None

    @property
    def warmup(self) -> "Stage | None":
        if not (method := self.recipe.method.warmup()):
            return None
        seed, training = self.recipe.seed, method.adapt(self.recipe.training)
        return replace(self, recipe=Recipe(seed, training, self.recipe.builder, method, Uniform()))

    def trained(self, rounds: float, nudge: float = 0, seed: int = 0) -> RunState:
        """It stops at a round that is tested. The schedule stays that of the whole run."""
        run = Run(deepcopy(self.recipe), self.data, self.partition, self.device)
        run.begin(deepcopy(self.start))
        if nudge:
            run.state.weights = nudged(run.state.weights, nudge, seed)
        while not (
            run.done or (run.state.round >= rounds and "loss" in run.state.history.rows[-1])
        ):
            run.advance()
        return run.state


def rows_of(state: RunState) -> list[Row]:
    cells = state.history.table()
    return [
        {name: "" if cell is None else str(cell) for name, cell in row.items()} for row in cells
    ]


@dataclass(frozen=True)
class Twins:
    """Trains a run again and again from nudged weights, to see how far rounding can take it."""

    stages: list[Stage]
    rounds: int

    def early(self, phase: str) -> Iterator[list[Row]]:
        """The first round of one phase."""
        [stage] = (each for each in self.stages if each.recipe.method.phase == phase)
        return (rows_of(stage.trained(1, EARLY_NUDGE, seed)) for seed in range(TWINS))

    def late(self) -> Iterator[list[Row]]:
        first, last = self.stages[0], self.stages[-1]
        for seed in range(TWINS):
            state = first.trained(self.rounds if first is last else inf, LATE_NUDGE, seed)
            yield rows_of(
                state if first is last else replace(last, start=state).trained(self.rounds)
            )
