"""Trains the first rounds of a run, in memory."""

from copy import deepcopy
from dataclasses import dataclass, replace

import torch

from fedrepro.data.partition import Partition
from fedrepro.data.prepared import Prepared
from fedrepro.engine.loop import Recipe, Run
from fedrepro.engine.state import RunState
from fedrepro.engine.weights import Weights

NUDGE = 1e-6
"""About ten times what float32 rounds off."""


def nudged(weights: Weights, seed: int) -> Weights:
    generator = torch.Generator().manual_seed(seed)
    return {
        name: each * (1 + NUDGE * torch.randn(each.shape, generator=generator).to(each))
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
        training = method.adapt(self.recipe.training)
        return replace(self, recipe=replace(self.recipe, method=method, training=training))

    def trained(self, rounds: float, nudge: int | None = None) -> RunState:
        """It stops at a round that is tested. The schedule stays that of the whole run."""
        method, selector = deepcopy((self.recipe.method, self.recipe.selector))
        recipe = replace(self.recipe, method=method, selector=selector)
        run = Run(recipe, self.data, self.partition, self.device)
        run.begin(deepcopy(self.start))
        if nudge is not None:
            run.state.weights = nudged(run.state.weights, nudge)
        while not (
            run.done or (run.state.round >= rounds and "loss" in run.state.history.rows[-1])
        ):
            run.advance()
        return run.state
