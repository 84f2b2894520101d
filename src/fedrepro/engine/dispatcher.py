"""Hands out clients' turns, and keeps the record of the current round. No plug-in sees this."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol, Self, TypeVar

import numpy as np
from torch import Tensor

from fedrepro.engine.client import Client, Turn
from fedrepro.engine.correction import Corrector
from fedrepro.engine.feedback import Trace
from fedrepro.engine.history import History
from fedrepro.engine.parties import Parties
from fedrepro.engine.sgd import Velocities, zero_velocities
from fedrepro.engine.state import RunState
from fedrepro.engine.transfer import sent_to
from fedrepro.engine.weights import Weights
from fedrepro.engine.working_copies import WorkingCopies
from fedrepro.streams import stream

Result = TypeVar("Result")


class TrainingPath(Protocol):
    """A training path carries out turns. `backends/` has the general path and the fast ones."""

    copies: WorkingCopies

    def evaluate(self, weights: Weights, chunks: Iterable[Tensor]) -> Tensor: ...

    def client(self, turn: Turn) -> Client: ...

    def take_turns(
        self, turns: Iterable[Turn], work: Callable[[Client], Result]
    ) -> list[Result]: ...

    def train(self, turns: Sequence[Turn]) -> list[Weights]: ...


@dataclass
class Dispatcher:
    """A dispatcher begins the turns that `Server` asks for, and the loop reads its record.

    A real turn moves its client's momentum and random streams on, and gives the selector feedback.
    A discarded turn leaves nothing but its cost.
    """

    state: RunState
    parties: Parties
    backend: TrainingPath
    seed: int
    optimiser: Corrector
    plain_optimiser: Corrector
    """The server's own turn uses the plain optimiser, as only the clients' drift is corrected."""
    is_semi_supervised: bool
    """A semi-supervised method weights the clients in its own way, and ignores `averaging`."""
    is_trial: bool = False
    """In a trial, even a real turn leaves its client as it was."""
    discards_by_default: bool = False
    selector_weights: dict[int, float] = field(default_factory=dict)
    """This round's selector may have given each client its weight in the average."""
    turns: list[Turn] = field(default_factory=list)
    """Only the current round's real turns are listed."""

    def for_trial(self, optimiser: Corrector) -> Self:
        """Return a dispatcher for a trial, whose counts and logs go to a new history."""
        history = History(self.parties.classes, self.parties.client_sizes)
        state = replace(self.state, history=history)
        return replace(
            self, state=state, optimiser=optimiser, is_trial=True, selector_weights={}, turns=[]
        )

    def forget_cohort(self) -> None:
        """Drop the cohort's weights and its turns, which hold its models."""
        self.selector_weights = {}
        self.turns = []

    def weigh_cohort(self, weights: Mapping[int, float]) -> None:
        """Take in the selector's weights, and give the server one on the same scale."""
        self.selector_weights = dict(weights)
        if not weights:
            return
        sizes = self.parties.sizes
        for id in self.parties.server_ids:
            weight_per_image = sum(weights.values()) / sizes[list(weights)].sum()
            self.selector_weights[id] = weight_per_image * sizes[id]

    def traces(self) -> list[Trace]:
        """Return the traces of this round's real turns."""
        return [turn.trace for turn in self.turns]

    @contextmanager
    def defaulting_to(self, discard: bool) -> Iterator[None]:
        """Within the block, discard or keep each turn for which its caller does not choose."""
        before = self.discards_by_default
        self.discards_by_default = discard
        try:
            yield
        finally:
            self.discards_by_default = before

    def begin_turns(self, ids: Iterable[int], discard: bool) -> list[Turn]:
        """Send the global model to these parties, and return their turns."""
        optimiser = self.optimiser
        if discard and optimiser.overrides("correction"):
            optimiser = deepcopy(optimiser)  # as it may learn from the steps that it corrects
        is_lasting = not (discard or self.is_trial)
        turns = [self._begin_turn(int(id), optimiser, is_lasting) for id in ids]
        if not discard:
            self.turns += turns
        return turns

    def _begin_turn(self, id: int, optimiser: Corrector, is_lasting: bool) -> Turn:
        state = self.state
        parties = self.parties
        rows = parties.training_rows[id]
        if parties.is_server(id):
            optimiser = self.plain_optimiser
        else:
            self._count_client_training(optimiser)

        earlier_turns = state.turns[id]
        if is_lasting:
            state.turns[id] += 1

        training = parties.images.training
        device = self.backend.copies.device
        labelled = parties.is_labelled(id)
        lr = training.rate(labelled, state.round)
        return Turn(
            id=id,
            lr=lr,
            epochs=range(training.epochs(labelled)),
            images=parties.images,
            rows=sent_to(device, rows),
            rows_on_host=rows,
            labelled=labelled,
            labels=sent_to(device, parties.labels_of(id)),
            received=state.weights,
            velocities=self._velocities(id, is_lasting),
            rng=partial(turn_stream, self.seed, state.phase, state.round, id, earlier_turns),
            report=partial(report_pseudo_labels, state, parties, id),
            optimiser=optimiser,
            trace=Trace(lr),
        )

    def _count_client_training(self, optimiser: Corrector) -> None:
        self.state.history.count("client_trainings", 1)
        if optimiser.extra_models:
            self.state.history.count("extra_models_sent", optimiser.extra_models)

    def _velocities(self, id: int, is_lasting: bool) -> Velocities:
        """Return the momentum that a turn starts with. Its steps change these tensors in place."""
        kept = self.state.velocities.get(id)
        if kept:
            return kept if is_lasting else deepcopy(kept)
        training = self.parties.images.training
        zeros = zero_velocities(list(self.backend.copies.parameters), training)
        if is_lasting and training.moments and not training.reset_momentum:
            self.state.velocities[id] = zeros
        return zeros


def turn_stream(
    seed: int, phase: str, round: int, id: int, earlier_turns: int, purpose: str, epoch: int
) -> np.random.Generator:
    """Return the generator of one turn, for a purpose and an epoch."""
    return stream(seed, f"{phase} {purpose}", round, id, earlier_turns, epoch)


def report_pseudo_labels(state: RunState, parties: Parties, id: int, labels: Tensor) -> None:
    """Have a party's pseudo labels scored. With some true labels, only the other images count."""
    is_scored = parties.is_labelled(id) | (parties.labels_of(id) < 0)
    if is_scored.any():
        truth = parties.true_labels[parties.training_rows[id]]
        state.history.report(state.round, id, labels.cpu().numpy()[is_scored], truth[is_scored])
