"""All that the parts of an algorithm can see and ask for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from fedrepro.data.partition import SERVER, Partition
from fedrepro.data.prepared import Prepared
from fedrepro.data.schemes import Ids
from fedrepro.engine.algorithm import Choice, Optimiser
from fedrepro.engine.backends.general import Backend, Result
from fedrepro.engine.client import Client, Turn
from fedrepro.engine.draws import globals_as_found, unseen_draws
from fedrepro.engine.feedback import Feedback, Trace
from fedrepro.engine.history import History
from fedrepro.engine.images import EvaluationSet, Images
from fedrepro.engine.layers import names_in, pass_with_head
from fedrepro.engine.metrics import image_losses
from fedrepro.engine.rounds import Round
from fedrepro.engine.sgd import Velocities, at_rest
from fedrepro.engine.state import RunState
from fedrepro.engine.transfer import sent_to
from fedrepro.engine.weights import Diverged, Weights, average, copy_of
from fedrepro.streams import stream

COSTS = {"client_trainings", "loss_reports", "extra_models_sent"}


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
        round: Round,
    ) -> None:
        self.training, self.labelled = images.training, partition.labelled
        self.classes, self.clients = len(data.classes), len(partition.labelled)
        self.sizes = np.bincount(partition.owners[partition.owners >= 0], minlength=self.clients)
        self.shares = self.sizes / self.sizes.sum()
        self._state, self._seed, self._backend = state, seed, backend
        self._images, self._truth = images, data.train_labels
        self._trained_on = partition.members(held_out=False)
        holds_out = bool(partition.held_out.any())
        self._scored_on = partition.members(held_out=True) if holds_out else self._trained_on
        self._known = partition.known(self._truth)
        own = np.flatnonzero(partition.owners == SERVER)
        self.itself = [self.clients] if len(own) else []
        """The id under which the server trains, if it has labelled images."""
        self._parties = [*self._trained_on, *(own for _ in self.itself)]
        self._sizes = np.append(self.sizes, len(own))
        self.with_labels = [id for id, rows in enumerate(self._parties) if self._knows_any(rows)]
        """The ids of all who train on any label."""
        self._everyone = self._evaluation_set(self._scored_on)
        self._round, self._is_trial = round, False
        self._leaves_traces = True
        self.begin_round(())

    def _knows_any(self, rows: Ids) -> bool:
        return bool((self._known[rows] >= 0).any())

    def begin_round(self, chosen: Choice) -> None:
        """For the loop alone. It forgets the last cohort, and takes in this one's weights."""
        self._chosen = dict(chosen) if isinstance(chosen, Mapping) else {}
        if self._chosen and self.itself:  # the server's weight must be on the selector's scale
            scale = sum(self._chosen.values()) / self.sizes[list(self._chosen)].sum()
            self._chosen[self.clients] = scale * self._sizes[-1]
        self._turns: list[Turn] = []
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
        """How many labelled images of each class a client trains on."""
        if not self._knows_any(rows := self._parties[id]):
            raise ValueError(f"client {id} is unlabelled, so it has no class counts")
        return np.bincount(self._known[rows] + 1, minlength=self.classes + 1)[1:]

    @contextmanager
    def leaving_traces(self, leaves_traces: bool) -> Iterator[None]:
        """Say whether the turns that the block asks for are real, or are only tried."""
        before = self._leaves_traces
        self._leaves_traces = leaves_traces
        try:
            yield
        finally:
            self._leaves_traces = before

    def _discards(self, stated: bool | None) -> bool:
        return not self._leaves_traces if stated is None else stated

    def client(self, id: int, discard: bool | None = None) -> Client:
        """Send the global model to a client. With `discard`, its turn leaves no trace."""
        [turn] = self._begin_turns([id], self._discards(discard))
        return self._backend.client(turn)

    def take_turns(self, ids: Iterable[int], work: Callable[[Client], Result]) -> list[Result]:
        """Return what `work` gives for each client. On a GPU, they may train side by side."""
        turns = (turn for id in ids for turn in self._begin_turns([id], discard=False))
        with self.leaving_traces(False):  # what a turn asks of other clients is only tried
            return self._backend.take_turns(turns, work)

    def _begin_turns(self, ids: Iterable[int], discard: bool) -> list[Turn]:
        optimiser = self._round.optimiser
        if discard and optimiser.overrides("correction"):
            optimiser = deepcopy(optimiser)
        turns = [self._turn(int(id), optimiser, discard or self._is_trial) for id in ids]
        if not discard:
            self._turns += turns
        return turns

    def traces(self) -> list[Trace]:
        """For the loop alone. It returns the notes of this round's real turns."""
        return [turn.trace for turn in self._turns]

    def count_steps(self) -> None:
        """For the loop alone. It counts the steps of every turn of this round."""
        self.count("local_steps", 0)
        for turn in self._turns:
            column = "server_steps" if turn.id in self.itself else "local_steps"
            self.count(column, int(turn.trace.steps))

    def _turn(self, id: int, optimiser: Optimiser, discard: bool) -> Turn:
        state, device = self._state, self._backend.copies.device
        rows, is_client = self._parties[id], id not in self.itself
        labelled = bool(self.labelled[id]) if is_client else True
        optimiser = optimiser if is_client else Optimiser()  # it corrects clients' drift alone
        place, lr = (self.round, id, state.turns[id]), self.training.rate(labelled, self.round)
        state.turns[id] += not discard
        self.count("client_trainings", int(is_client))
        if optimiser.extra_models:
            self.count("extra_models_sent", optimiser.extra_models)

        def report(pseudo: Tensor) -> None:
            if (judged := labelled | (self._known[rows] < 0)).any():
                guesses, truth = pseudo.cpu().numpy()[judged], self._truth[rows][judged]
                state.history.report(self.round, id, guesses, truth)

        return Turn(
            id,
            lr,
            range(self.training.local_epochs if labelled else self.training.unlabelled_epochs),
            self._images,
            sent_to(device, rows),
            rows,
            labelled,
            sent_to(device, self._known[rows]),
            self.weights,
            self._velocities(id, discard),
            lambda purpose, epoch: stream(self._seed, f"{state.phase} {purpose}", *place, epoch),
            report,
            optimiser,
            Trace(lr),
        )

    def _velocities(self, id: int, discard: bool) -> Velocities:
        if kept := self._state.velocities.get(id):
            return deepcopy(kept) if discard else kept
        fresh = at_rest(list(self._backend.copies.parameters), self.training)
        if self.training.moments and not (discard or self.training.reset_momentum):
            self._state.velocities[id] = fresh
        return fresh

    def train(self, cohort: Iterable[int], discard: bool | None = None) -> list[Weights]:
        """Return each client's model after supervised training from the global one."""
        discard = self._discards(discard)
        with unseen_draws(self._backend.copies.device) if discard else nullcontext():
            turns = self._begin_turns(cohort, discard)
            return self._backend.train(turns) if turns else []

    def fedavg(self, cohort: Iterable[int], discard: bool | None = None) -> Weights:
        """Return the average of this cohort's supervised models. The global one is unchanged."""
        cohort = [int(id) for id in cohort]
        if not cohort:
            return copy_of(self.weights)
        weight_of = self._usual_weight if self._discards(discard) else self.importance
        return average(self.train(cohort, discard), map(weight_of, cohort))

    def importance(self, id: int) -> float:
        """Return a client's weight in FedAvg: the selector's, or else what `averaging` gives."""
        return float(self._chosen.get(id, self._usual_weight(id)))

    def _usual_weight(self, id: int) -> float:
        return float(self._sizes[id]) if self.training.averaging == "by-size" else 1

    def weight_or_size(self, id: int) -> float:
        """Return the weight that this round's selector gave a client, or else the client's size."""
        return float(self._chosen.get(id, self._sizes[id]))

    def objective_shares(self) -> NDArray[np.float64]:
        """Each client's share in the loss that the rounds minimise."""
        by_size = (
            self.training.averaging == "by-size"
            or self._chosen
            or self._round.method.is_semi_supervised
        )
        return self.shares if by_size else np.full(self.clients, 1 / self.clients)

    def feedback(self) -> dict[int, Feedback]:
        """From each client that has trained in this round, by id."""
        trainable, report = self._backend.copies.trainable, partial(self.count, "loss_reports", 1)
        latest = {turn.id: turn for turn in self._turns if turn.id < self.clients}
        return {
            id: Feedback(turn.trace, {k: turn.received[k] for k in trainable}, turn.labels, report)
            for id, turn in latest.items()
        }

    def blank_vectors(self) -> Tensor:
        """A row of zeros for each client, as long as a flattened update."""
        parameters = [self.weights[name] for name in self._backend.copies.trainable]
        return parameters[0].new_zeros(self.clients, sum(each.numel() for each in parameters))

    def head_names(self) -> list[str]:
        """Return the names in `weights` of the last dense layer, which gives the logits."""
        copies = self._backend.copies
        model = copies.holding(self.weights).model
        examples = self._evaluation_set([self._trained_on[0][:2]])
        with globals_as_found(copies.device):
            forward = partial(copies.predict, examples.chunks(), model)
            head, _ = pass_with_head(model, self.classes, forward)
        return names_in([head.layer], model)

    def names_of(self, *kinds: type[nn.Module]) -> list[str]:
        """Return the names in `weights` of all layers of these kinds."""
        model = self._backend.copies.model
        return names_in([layer for layer in model.modules() if isinstance(layer, kinds)], model)

    def trial(self, cohort: Iterable[int]) -> Weights:
        """The model that a round with this cohort would give. Only its cost leaves a trace."""
        return self._try(cohort)[0]

    def trial_feedback(self, cohort: Iterable[int]) -> dict[int, Feedback]:
        """The feedback that such a round would give."""
        return self._try(cohort)[1].feedback()

    def _try(self, cohort: Iterable[int]) -> tuple[Weights, "Server"]:
        """Play a round on a twin, with copies of the method and the optimiser."""
        round = deepcopy(self._round)
        history = History(self.classes, self.sizes)
        twin = self.for_trial(round, history)
        with unseen_draws(self._backend.copies.device):
            weights = round.play(twin, np.array([int(id) for id in cohort]))
        for cost in history.tally.keys() & COSTS:
            self.count(cost, history.tally[cost])
        vars(twin).update(_state=self._state)  # so that its feedback's cost is counted
        return weights, twin

    def for_trial(self, round: Round, history: History) -> "Server":
        """For the engine alone. It returns a twin whose turns leave a trace only in `history`."""
        twin = copy(self)
        state = replace(self._state, history=history)
        vars(twin).update(_state=state, _round=round, _is_trial=True, _chosen={}, _turns=[])
        return twin

    def _evaluation_set(self, rows: list[Ids]) -> EvaluationSet:
        return EvaluationSet(self._images, np.concatenate(rows), self._known)

    def client_losses(
        self, clients: Iterable[int] | None = None, weights: Weights | None = None
    ) -> NDArray[np.float64]:
        """The mean loss of all clients, or of some, under the global model or under `weights`."""
        ids = list(range(self.clients) if clients is None else clients)
        if not ids:
            return np.zeros(0)
        rows = [self._scored_on[id] for id in ids]
        scored = self._everyone if clients is None else self._evaluation_set(rows)
        logits = self._backend.evaluate(weights or self.weights, scored.chunks())
        losses = image_losses(logits, scored.labels)
        if not np.isfinite(losses).all():
            raise Diverged
        self.count("loss_reports", len(ids))
        sizes = np.array([len(each) for each in rows])
        return np.asarray(np.add.reduceat(losses, sizes.cumsum() - sizes) / sizes)
