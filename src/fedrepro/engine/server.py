"""All that a selector or a method can see and ask for."""

from collections.abc import Iterable
from contextlib import nullcontext
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from fedrepro.data.partition import Partition
from fedrepro.data.prepared import Prepared
from fedrepro.data.schemes import Ids
from fedrepro.engine.backends.general import Backend
from fedrepro.engine.client import Client, Turn
from fedrepro.engine.images import EvaluationSet, Images
from fedrepro.engine.metrics import cross_entropies, log_probabilities
from fedrepro.engine.sgd import Velocities
from fedrepro.engine.state import RunState
from fedrepro.engine.weights import Diverged, Weights, average
from fedrepro.engine.working_copies import unseen_draws
from fedrepro.streams import stream


class Server:
    """The global model, the clients' public facts, and ways to put clients to work."""

    def __init__(
        self,
        state: RunState,
        data: Prepared,
        partition: Partition,
        images: Images,
        backend: Backend,
        seed: int,
    ) -> None:
        self.training, self.labelled = images.training, partition.labelled
        self.classes, self.clients = len(data.classes), len(partition.labelled)
        self.sizes = np.bincount(partition.owners[partition.owners >= 0])
        self.shares = self.sizes / self.sizes.sum()
        self._state, self._seed, self._backend = state, seed, backend
        self._images, self._truth = images, data.train_labels
        self._trained_on = partition.members(held_out=False)
        holds_out = bool(partition.held_out.any())
        self._scored_on = partition.members(held_out=True) if holds_out else self._trained_on
        self.sync()

    def sync(self) -> None:
        """For the loop alone, once it has moved the run's state on."""
        self.round, self.weights = self._state.round, self._state.weights

    def rng(self, purpose: str = "selection") -> np.random.Generator:
        """This round's stream for a purpose. Asking twice gives the same numbers."""
        return stream(self._seed, f"{self._state.phase} {purpose}", self.round)

    def log(self, name: str, value: ArrayLike) -> None:
        """Append a number or an array to a series in the run's details."""
        self._state.history.log(name, value)

    def count(self, column: str, amount: float) -> None:
        """Add to one of this round's columns in rounds.csv, which may be one of your own."""
        self._state.history.count(column, amount)

    def class_counts(self, id: int) -> NDArray[np.int64]:
        """How many images of each class a labelled client trains on."""
        if not self.labelled[id]:
            raise ValueError(f"client {id} is unlabelled, so it has no class counts")
        return np.bincount(self._truth[self._trained_on[id]], minlength=self.classes)

    def client(self, id: int, discard: bool = False) -> Client:
        """Send the global model to a client. With `discard`, its turn leaves no trace."""
        return Client(self._turn(int(id), discard), self._backend.copies)

    def _turn(self, id: int, discard: bool) -> Turn:
        state, device = self._state, self._backend.copies.device
        rows, labelled = self._trained_on[id], bool(self.labelled[id])
        place = (self.round, id, state.turns[id])
        state.turns[id] += not discard
        self.count("client_trainings", 1)
        return Turn(
            id,
            self.training.rate(labelled, self.round),
            range(self.training.local_epochs if labelled else self.training.unlabelled_epochs),
            self._images,
            torch.from_numpy(rows).to(device),
            torch.from_numpy(self._truth[rows]).to(device) if labelled else None,
            self.weights,
            self._velocities(id, discard),
            lambda purpose, epoch: stream(self._seed, f"{state.phase} {purpose}", *place, epoch),
            lambda pseudo: state.history.report(
                self.round, id, pseudo.cpu().numpy().copy(), self._truth[rows]
            ),
        )

    def _velocities(self, id: int, discard: bool) -> Velocities:
        parameters = self._backend.copies.parameters
        if not self.training.momentum:
            return [None] * len(parameters)
        kept = self._state.velocities.get(id) or [torch.zeros_like(each) for each in parameters]
        if discard:
            return [None if each is None else each.clone() for each in kept]
        self._state.velocities[id] = kept
        return kept

    def train(self, cohort: Iterable[int], discard: bool = False) -> list[Weights]:
        """Each client's model after supervised training from the global one."""
        with unseen_draws(self._backend.copies.device) if discard else nullcontext():
            return self._backend.train([self._turn(int(id), discard) for id in cohort])

    def fedavg(self, cohort: Iterable[int], discard: bool = True) -> Weights:
        """The model that a round of FedAvg with this cohort gives. The global one is unchanged."""
        cohort = [int(id) for id in cohort]
        sizes = self.sizes[cohort] if self.training.averaging == "by-size" else None
        return average(self.train(cohort, discard), sizes)

    @cached_property
    def _everyone(self) -> EvaluationSet:
        return self._evaluation_set(self._scored_on)

    def _evaluation_set(self, rows: list[Ids]) -> EvaluationSet:
        return EvaluationSet(self._images, np.concatenate(rows), self._truth)

    def client_losses(
        self, clients: Iterable[int] | None = None, weights: Weights | None = None
    ) -> NDArray[np.float64]:
        """The mean loss of all clients, or of some, under the global model or under `weights`."""
        ids = list(range(self.clients) if clients is None else clients)
        if not self.labelled[ids].all():
            raise ValueError("an unlabelled client has no loss to report")
        if not ids:
            return np.zeros(0)
        rows = [self._scored_on[id] for id in ids]
        scored = self._everyone if clients is None else self._evaluation_set(rows)
        logits = self._backend.evaluate(weights or self.weights, scored.chunks())
        losses = cross_entropies(log_probabilities(logits), scored.labels).astype(np.float64)
        if not np.isfinite(losses).all():
            raise Diverged
        self.count("loss_reports", len(ids))
        sizes = np.array([len(each) for each in rows])
        return np.asarray(np.add.reduceat(losses, sizes.cumsum() - sizes) / sizes)
