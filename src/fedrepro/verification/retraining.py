"""Trains the first rounds of a run in memory, as it is or as a twin with nudged weights."""

from collections import deque
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from math import inf
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from fedrepro.data.partition import Partition
from fedrepro.data.prepared import Prepared
from fedrepro.engine.loop import Recipe, Run
from fedrepro.engine.personal import score_clients
from fedrepro.engine.state import RunState
from fedrepro.engine.weights import Weights
from fedrepro.selection.uniform import Uniform
from fedrepro.store.rounds import rows_as_csv, rows_of_csv
from fedrepro.verification.courses import Course
from fedrepro.verification.judging import Twin


@dataclass(frozen=True)
class Nudge:
    """A nudge stands in for another machine's rounding. It moves each weight in every round."""

    size: float
    """The size is relative to the weight. float32 rounds off about 1e-7."""
    seed: int

    def applied_to(self, weights: Weights, generator: torch.Generator) -> Weights:
        nudged = dict(weights)
        for name, tensor in weights.items():
            if tensor.is_floating_point():
                noise = torch.randn(tensor.shape, generator=generator).to(tensor)
                nudged[name] = tensor * (1 + self.size * noise)
        return nudged


NUDGE_SIZES = [1e-6, 1e-5, 1e-4] * 4
NUDGES = [Nudge(size, seed) for seed, size in enumerate(NUDGE_SIZES)]
NUDGES.sort(key=lambda nudge: nudge.size, reverse=True)  # The largest explain a gap soonest.


@dataclass(frozen=True)
class RetrainingTask:
    """A task is what one pass of the loop trains: a supervised warm-up, or a run's rounds."""

    recipe: Recipe
    data: Prepared
    partition: Partition
    device: torch.device

    def warmup(self) -> Self | None:
        """Return the supervised warm-up that comes before this task, if its method has one."""
        method = self.recipe.method.warmup()
        if not method:
            return None
        training = method.adapt(self.recipe.training)
        recipe = Recipe(self.recipe.seed, training, self.recipe.builder, method, Uniform())
        return replace(self, recipe=recipe)

    def new_run(self) -> Run:
        return Run(deepcopy(self.recipe), self.data, self.partition, self.device)

    def client_recalls(self, last: RunState) -> NDArray[np.float64] | None:
        """Score the personal models of the run that ended in this state, if it has any."""
        run = self.new_run()
        if last.phase == run.method.phase:
            run.restore(last)
        else:  # The warm-up is all of the run.
            run.begin(last)
        return score_clients(run).recalls.get("client_recalls")


class TaskTrainer:
    """A trainer can leave its task after any round, and later carry on from there."""

    def __init__(self, task: RetrainingTask, nudge: Nudge | None) -> None:
        self.task = task
        self.nudge = nudge
        seed = nudge.seed if nudge else 0
        self.generator = torch.Generator().manual_seed(seed)
        self.latest: RunState | None = None

    def states(self, rounds: float, start: RunState | None = None) -> Iterator[RunState]:
        """Yield the state as it is, and after each round, up to the first test from `rounds` on."""
        run = self.task.new_run()
        if self.latest:
            run.restore(self.latest)
        else:
            run.begin(deepcopy(start))
        state = run.state
        while True:
            self.latest = run.snapshot()
            yield self.latest
            if run.done or (state.round >= rounds and was_just_tested(state)):
                return
            if self.nudge:
                state.weights = self.nudge.applied_to(state.weights, self.generator)
            run.advance()


def was_just_tested(state: RunState) -> bool:
    return "loss" in state.history.rows[-1]


WarmupTrainers = dict[Nudge | None, TaskTrainer]
"""The runs that start from one warm-up share its trainer, and those of its twins."""


@dataclass(frozen=True)
class Retraining:
    """A retraining repeats a run's first rounds, after the whole of any warm-up."""

    task: RetrainingTask
    rounds: int
    warmup_trainers: WarmupTrainers

    def states(self, nudge: Nudge | None) -> Iterator[RunState]:
        """Yield the state after each epoch and round. Each is trained only when it is asked for."""
        warmup = self.task.warmup()
        if not warmup:
            yield from TaskTrainer(self.task, nudge).states(self.rounds)
        elif not self.task.recipe.training.rounds:  # The warm-up is all of the run.
            yield from TaskTrainer(warmup, nudge).states(self.rounds)
        else:
            shared = self.warmup_trainers.setdefault(nudge, TaskTrainer(warmup, nudge))
            yield from shared.states(inf)
            yield from TaskTrainer(self.task, nudge).states(self.rounds, start=shared.latest)

    def last_state(self, nudge: Nudge | None = None) -> RunState:
        [last] = deque(self.states(nudge), maxlen=1)
        return last

    def course(self) -> Course:
        """Train the run with no nudge, and return its rows."""
        return course_of(self.last_state())

    def twins(self, ours: Course) -> Iterator[Twin]:
        """Yield a twin for each nudge, with the columns that our own course has."""
        columns = list(ours.rows[0])
        for nudge in NUDGES:
            yield (course_of(state, columns) for state in self.states(nudge))

    def twins_recalls(self) -> Iterator[NDArray[np.float64]]:
        """Yield the recalls of the personal models of each twin that does not diverge."""
        for nudge in NUDGES:
            recalls = self.task.client_recalls(self.last_state(nudge))
            if recalls is not None:
                yield recalls


def course_of(state: RunState, columns: Iterable[str] = ()) -> Course:
    """Return a state's rows as they would be stored.

    They have these `columns` too, filled in as they would be if only a later round had them.
    """
    later_round = dict.fromkeys(columns)
    history = replace(state.history, rows=[*state.history.rows, later_round])
    without_later_round = history.table()[:-1]
    rows = rows_of_csv(rows_as_csv(without_later_round))
    return Course(rows, state.diverged_round)
