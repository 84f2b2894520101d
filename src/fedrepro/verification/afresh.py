"""Trains the first rounds of a run in memory, as it is or as a twin with nudged weights."""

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
from fedrepro.store.rounds import rows_as_csv, rows_of_csv
from fedrepro.verification.verdicts import Course


@dataclass(frozen=True)
class Nudge:
    """Stands in for another machine's rounding, by moving each weight a little in every round."""

    size: float
    """It is relative to the weight. float32 rounds off about 1e-7."""
    seed: int

    def applied(self, weights: Weights, generator: torch.Generator) -> Weights:
        nudged = dict(weights)
        for name, tensor in weights.items():
            if tensor.is_floating_point():
                noise = torch.randn(tensor.shape, generator=generator).to(tensor)
                nudged[name] = tensor * (1 + self.size * noise)
        return nudged


NUDGES = [Nudge(size, seed) for seed, size in enumerate(4 * [1e-6, 1e-5, 1e-4])]


@dataclass(frozen=True)
class Stage:
    """A supervised warm-up, or a run's rounds."""

    recipe: Recipe
    data: Prepared
    partition: Partition
    device: torch.device

    @property
    def warmup(self) -> "Stage | None":
        method = self.recipe.method.warmup()
        if not method:
            return None
        seed, training = self.recipe.seed, method.adapt(self.recipe.training)
        return replace(self, recipe=Recipe(seed, training, self.recipe.builder, method, Uniform()))

    def trained(self, rounds: float, nudge: Nudge | None, start: RunState | None) -> RunState:
        """It stops at a round that is tested. The schedule stays that of the whole run."""
        run = Run(deepcopy(self.recipe), self.data, self.partition, self.device)
        run.begin(deepcopy(start))
        state = run.state
        generator = torch.Generator().manual_seed(nudge.seed if nudge else 0)
        while not (run.done or (state.round >= rounds and "loss" in state.history.rows[-1])):
            if nudge:
                state.weights = nudge.applied(state.weights, generator)
            run.advance()
        return state


class Warmups:
    """Keeps the ends of the latest warm-up and of its twins, which several methods may share."""

    def __init__(self) -> None:
        self.name = ""
        self.ends: dict[Nudge | None, RunState] = {}

    def end_of(self, warmup: Stage, nudge: Nudge | None) -> RunState:
        recipe, partition = warmup.recipe, warmup.partition
        dealt = [None if each is None else each.tobytes() for each in vars(partition).values()]
        method = type(recipe.method), recipe.method.settings
        name = repr((recipe.seed, recipe.training, method, warmup.data.checksum, dealt))
        if name != self.name:
            self.name, self.ends = name, {}
        if nudge not in self.ends:
            self.ends[nudge] = warmup.trained(inf, nudge, None)
        return self.ends[nudge]


@dataclass(frozen=True)
class Retraining:
    run: Stage
    rounds: int
    warmups: Warmups

    def course(self, nudge: Nudge | None = None) -> Course:
        warmup = self.run.warmup
        if not warmup:
            state = self.run.trained(self.rounds, nudge, None)
        elif self.run.recipe.training.rounds:
            state = self.run.trained(self.rounds, nudge, self.warmups.end_of(warmup, nudge))
        else:
            state = warmup.trained(self.rounds, nudge, None)
        return Course(rows_of_csv(rows_as_csv(state.history.table())), state.diverged_round)

    def twins(self) -> Iterator[Course]:
        """Each is trained only when it is asked for."""
        return map(self.course, NUDGES)
