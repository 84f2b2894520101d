"""Trains the first rounds of a run in memory, as it is or as a twin with nudged weights."""

from collections import deque
from collections.abc import Iterable, Iterator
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
from fedrepro.verification.verdicts import Course, Twin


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
NUDGES.sort(key=lambda nudge: nudge.size, reverse=True)  # the largest explain a gap soonest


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


class Progress:
    """A stage's training, which can be left after any round and taken up again."""

    def __init__(self, stage: Stage, nudge: Nudge | None) -> None:
        self.stage = stage
        self.nudge = nudge
        self.generator = torch.Generator().manual_seed(nudge.seed if nudge else 0)
        self.state: RunState | None = None

    def states(self, rounds: float, start: RunState | None = None) -> Iterator[RunState]:
        """Yield the state as it is, and after each round. The last round is one that is tested."""
        stage = self.stage
        run = Run(deepcopy(stage.recipe), stage.data, stage.partition, stage.device)
        if self.state:
            run.restore(self.state)
        else:
            run.begin(deepcopy(start))
        state = run.state
        while True:
            self.state = run.snapshot()
            yield self.state
            if run.done or (state.round >= rounds and "loss" in state.history.rows[-1]):
                return
            if self.nudge:
                state.weights = self.nudge.applied(state.weights, self.generator)
            run.advance()


Warmups = dict[Nudge | None, Progress]
"""How far one warm-up and its twins have got. The runs that start from it share this."""


@dataclass(frozen=True)
class Retraining:
    run: Stage
    rounds: int
    warmups: Warmups

    def states(self, nudge: Nudge | None) -> Iterator[RunState]:
        warmup = self.run.warmup
        if not warmup:
            yield from Progress(self.run, nudge).states(self.rounds)
        elif not self.run.recipe.training.rounds:
            yield from Progress(warmup, nudge).states(self.rounds)
        else:
            shared = self.warmups.setdefault(nudge, Progress(warmup, nudge))
            yield from shared.states(inf)
            yield from Progress(self.run, nudge).states(self.rounds, shared.state)

    def course(self) -> Course:
        [last] = deque(self.states(None), maxlen=1)
        return course_of(last)

    def twins(self, ours: Course) -> Iterator[Twin]:
        """Each round of each is trained only when it is asked for."""
        for nudge in NUDGES:
            yield (course_of(state, columns=ours.rows[0]) for state in self.states(nudge))


def course_of(state: RunState, columns: Iterable[str] = ()) -> Course:
    """It has these `columns` too, filled in as they would be if only a later round had them."""
    later_round = dict.fromkeys(columns)
    history = replace(state.history, rows=[*state.history.rows, later_round])
    return Course(rows_of_csv(rows_as_csv(history.table()[:-1])), state.diverged_round)
