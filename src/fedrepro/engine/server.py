"""The server is all that a selector, a method or an optimiser can see and ask for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from fedrepro.engine.client import Client, Turn
from fedrepro.engine.dispatcher import Dispatcher, Result
from fedrepro.engine.draws import globals_as_found, torch_generators_as_found
from fedrepro.engine.feedback import Feedback
from fedrepro.engine.layers import names_in, pass_with_head
from fedrepro.engine.scoring import image_losses
from fedrepro.engine.weights import Diverged, Weights, average, copy_of
from fedrepro.streams import stream


@dataclass(frozen=True)
class Trial:
    """A trial is the outcome of a round that was played only to see what it would give."""

    weights: Weights
    turns: list[Turn]


class Server:
    """The server shows the global model and the clients' public facts, and puts clients to work.

    It is a view of the run, and keeps no state of its own.
    """

    def __init__(
        self, dispatcher: Dispatcher, play_trial: Callable[[Iterable[int]], Trial]
    ) -> None:
        parties = dispatcher.parties
        self.training = parties.images.training
        self.classes = parties.classes
        self.clients = parties.clients
        self.labelled = parties.labelled
        self.sizes = parties.client_sizes
        self.shares: NDArray[np.float64] = self.sizes / self.sizes.sum()
        self.itself = parties.server_ids
        """`itself` lists the server's own id if it has labelled images to train on, or is empty."""
        self.with_labels = parties.with_labels
        """`with_labels` lists the ids of all who train on any label, the server included."""

        self._dispatcher = dispatcher
        self._parties = parties
        self._state = dispatcher.state
        self._backend = dispatcher.backend
        self._copies = dispatcher.backend.copies
        self._play_trial = play_trial

    # These two have setters so that `guard.py` refuses a change, with the name of the plug-in.

    @property
    def round(self) -> int:
        """The current round counts from 1. It is 0 in `start`."""
        return self._state.round

    @round.setter
    def round(self, round: int) -> None:
        self._state.round = round

    @property
    def weights(self) -> Weights:
        """The weights are the global model's state dict."""
        return self._state.weights

    @weights.setter
    def weights(self, weights: Weights) -> None:
        self._state.weights = weights

    # Random numbers and records

    def rng(self, purpose: str = "selection") -> np.random.Generator:
        """Return this round's generator for a purpose. Asking twice gives the same numbers."""
        return stream(self._dispatcher.seed, f"{self._state.phase} {purpose}", self.round)

    def log(self, name: str, value: ArrayLike) -> None:
        """Append a number or an array to a series in the run's details."""
        self._state.history.log(name, value)

    def count(self, column: str, amount: float) -> None:
        """Add to one of this round's columns in rounds.csv, which may be one of your own."""
        self._state.history.count(column, amount)

    # Training

    def client(self, id: int, discard: bool | None = None) -> Client:
        """Send the global model to a client. With `discard`, its turn leaves no trace."""
        [turn] = self._dispatcher.begin_turns([id], self._discards(discard))
        return self._backend.client(turn)

    def take_turns(self, ids: Iterable[int], work: Callable[[Client], Result]) -> list[Result]:
        """Return what `work` gives for each client. On a GPU, they may train side by side."""
        # If `work` asks for further turns, those are discarded by default.
        with self._dispatcher.defaulting_to(discard=True):
            return self._backend.take_turns(self._real_turns(ids), work)

    def _real_turns(self, ids: Iterable[int]) -> Iterator[Turn]:
        """Begin each turn only when the backend comes to it."""
        for id in ids:
            yield from self._dispatcher.begin_turns([id], discard=False)

    def train(self, cohort: Iterable[int], discard: bool | None = None) -> list[Weights]:
        """Return each client's model after supervised training from the global one."""
        if not self._discards(discard):
            return self._train(cohort, discard=False)
        with torch_generators_as_found(self._copies.device):
            return self._train(cohort, discard=True)

    def _train(self, cohort: Iterable[int], discard: bool) -> list[Weights]:
        turns = self._dispatcher.begin_turns(cohort, discard)
        return self._backend.train(turns) if turns else []

    def fedavg(self, cohort: Iterable[int], discard: bool | None = None) -> Weights:
        """Return the average of this cohort's supervised models. The global one is unchanged."""
        ids = [int(id) for id in cohort]
        if not ids:
            return copy_of(self.weights)
        importance_of = self._usual_importance if self._discards(discard) else self.importance
        return average(self.train(ids, discard), map(importance_of, ids))

    def _discards(self, discard: bool | None) -> bool:
        return self._dispatcher.discards_by_default if discard is None else discard

    def trial(self, cohort: Iterable[int]) -> Weights:
        """Return the model that a round with this cohort would give. Only its cost is kept."""
        return self._play_trial(cohort).weights

    # Weights in the average

    def importance(self, id: int) -> float:
        """Return a client's weight in FedAvg: the selector's, or else what `averaging` gives."""
        return float(self._dispatcher.selector_weights.get(id, self._usual_importance(id)))

    def _usual_importance(self, id: int) -> float:
        if self.training.averaging == "by-size":
            return float(self._parties.sizes[id])
        return 1

    def weight_or_size(self, id: int) -> float:
        """Return the weight that this round's selector gave a client, or else the client's size."""
        return float(self._dispatcher.selector_weights.get(id, self._parties.sizes[id]))

    def objective_shares(self) -> NDArray[np.float64]:
        """Return each client's share in the loss that the rounds minimise."""
        dispatcher = self._dispatcher
        ignores_averaging = dispatcher.is_semi_supervised or bool(dispatcher.selector_weights)
        if self.training.averaging == "by-size" or ignores_averaging:
            return self.shares
        return np.full(self.clients, 1 / self.clients)

    # What clients report

    def class_counts(self, id: int) -> NDArray[np.int64]:
        """Return how many labelled images of each class a client trains on."""
        if not self._parties.has_labels(id):
            raise ValueError(f"client {id} is unlabelled, so it has no class counts")
        labels = self._parties.labels_of(id)
        return np.bincount(labels[labels >= 0], minlength=self.classes)

    def client_losses(
        self, clients: Iterable[int] | None = None, weights: Weights | None = None
    ) -> NDArray[np.float64]:
        """Return the mean loss of all clients or of some, under the global model or `weights`."""
        if clients is None:
            rows = self._parties.loss_rows
            images = self._parties.all_loss_images
        else:
            rows = [self._parties.loss_rows[id] for id in clients]
            if not rows:
                return np.zeros(0)
            images = self._parties.evaluation_set(rows)

        logits = self._backend.evaluate(weights or self.weights, images.chunks())
        losses = image_losses(logits, images.labels)
        if not np.isfinite(losses).all():
            raise Diverged
        self.count("loss_reports", len(rows))

        sizes = np.array([len(client_rows) for client_rows in rows])
        starts = sizes.cumsum() - sizes
        return np.asarray(np.add.reduceat(losses, starts) / sizes)

    def feedback(self) -> dict[int, Feedback]:
        """Return the feedback of each client that has trained in this round, by id."""
        return self._feedback_from(self._dispatcher.turns)

    def trial_feedback(self, cohort: Iterable[int]) -> dict[int, Feedback]:
        """Return the feedback that a round with this cohort would give."""
        return self._feedback_from(self._play_trial(cohort).turns)

    def _feedback_from(self, turns: list[Turn]) -> dict[int, Feedback]:
        """Return the feedback from each client's last turn. The server's own turn gives none."""
        count_report = partial(self.count, "loss_reports", 1)
        last_turns = {turn.id: turn for turn in turns if not self._parties.is_server(turn.id)}
        feedback = {}
        for id, turn in last_turns.items():
            received = {name: turn.received[name] for name in self._copies.trainable}
            feedback[id] = Feedback(turn.trace, received, turn.labels, count_report)
        return feedback

    # The model's layers

    def blank_vectors(self) -> Tensor:
        """Return a row of zeros for each client, as long as a flattened update."""
        parameters = [self.weights[name] for name in self._copies.trainable]
        length = sum(parameter.numel() for parameter in parameters)
        return parameters[0].new_zeros(self.clients, length)

    def head_names(self) -> list[str]:
        """Return the names in `weights` of the last dense layer, which gives the logits."""
        model = self._copies.holding(self.weights).model
        two_rows = self._parties.training_rows[0][:2]
        examples = self._parties.evaluation_set([two_rows])
        with globals_as_found(self._copies.device):
            forward = partial(self._copies.predict, examples.chunks(), model)
            head, _ = pass_with_head(model, self.classes, forward)
        return names_in([head.layer], model)

    def names_of(self, *kinds: type[nn.Module]) -> list[str]:
        """Return the names in `weights` of all layers of these kinds."""
        model = self._copies.model
        layers = [layer for layer in model.modules() if isinstance(layer, kinds)]
        return names_in(layers, model)
