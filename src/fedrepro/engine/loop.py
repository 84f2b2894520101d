"""Runs the one round loop, which every method and both warm-ups share."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import isfinite

import numpy as np
import torch
from numpy.typing import ArrayLike

from fedrepro.columns import TESTED
from fedrepro.data.partition import SERVER, VALIDATION, Partition, class_counts
from fedrepro.data.prepared import Prepared
from fedrepro.engine.algorithm import (
    Cohort,
    Component,
    Method,
    Optimiser,
    Selector,
    attributes_of,
    check_counts,
    set_attributes,
)
from fedrepro.engine.backends.build import build_backend
from fedrepro.engine.dispatcher import Dispatcher
from fedrepro.engine.draws import seed_globals
from fedrepro.engine.feedback import mean_loss
from fedrepro.engine.history import STEP_LOSS, History
from fedrepro.engine.hook_results import checked_cohort, storable_details
from fedrepro.engine.images import EvaluationSet, Images
from fedrepro.engine.parties import Parties
from fedrepro.engine.rehearsal import Builder
from fedrepro.engine.rounds import RoundPlayer
from fedrepro.engine.scoring import score
from fedrepro.engine.state import RunState
from fedrepro.engine.training import Training
from fedrepro.engine.users_code import error_in
from fedrepro.engine.weights import Diverged, is_finite, weights_of
from fedrepro.errors import InputError


@dataclass(frozen=True)
class Recipe:
    """A recipe is all that decides a run, apart from its data and their partition."""

    seed: int
    training: Training
    builder: Builder
    method: Method
    selector: Selector
    optimiser: Optimiser = field(default_factory=Optimiser)

    @property
    def components(self) -> dict[str, Component]:
        """The components are the method, the selector and the optimiser, keyed by their roles."""
        return {"method": self.method, "selector": self.selector, "optimiser": self.optimiser}


class Run:
    """A run trains in memory. Call `begin`, `restore` or `extend`, then `advance` until `done`."""

    def __init__(
        self, recipe: Recipe, data: Prepared, partition: Partition, device: torch.device
    ) -> None:
        self.method = recipe.method
        self.selector = recipe.selector
        self.optimiser = recipe.optimiser
        self.components = recipe.components
        self.training = recipe.training
        self.data = data
        self.partition = partition
        self.device = device

        classes = len(data.classes)
        clients = len(partition.labelled)
        methods_partition = partition_for(self.method, partition, data)
        self.cohort_size = self.training.clients_per_round or clients
        check_counts(self.components.values(), clients, self.cohort_size)

        images = Images(data.train_images, data, self.training, device)
        self.backend = build_backend(
            recipe.builder, images, classes, recipe.seed, self.method, self.selector, self.optimiser
        )
        self.test = images_for_testing(data, like=images)
        self.validation = images_for_validation(data, methods_partition, images)

        history = History(classes, selections=np.zeros(clients, np.int64))
        self.state = RunState(self.method.phase, weights_of(self.backend.copies.model), history)
        self.dispatcher = Dispatcher(
            state=self.state,
            parties=Parties(data, methods_partition, images),
            backend=self.backend,
            seed=recipe.seed,
            optimiser=self.optimiser,
            plain_optimiser=Optimiser(),
            is_semi_supervised=self.method.is_semi_supervised,
        )
        self.player = RoundPlayer(self.method, self.optimiser, self.dispatcher)
        self.server = self.player.server
        self.schedule = self.method.schedule(self.server)

    @property
    def has_diverged(self) -> bool:
        return self.state.diverged_round is not None

    @property
    def done(self) -> bool:
        return self.has_diverged or self.state.round >= len(self.schedule) - 1

    # Starting and resuming

    def begin(self, warmup: RunState | None = None) -> None:
        """Start from random weights, or from where a warm-up ended.

        A GP warm-up is the first rounds of this very run, so it has the same phase, and the run
        takes its whole state. A supervised warm-up hands on only its weights and its history.
        """
        if warmup and warmup.phase == self.method.phase:
            self.extend(warmup)
            return
        if warmup:
            self.state.weights = warmup.weights
            self.state.diverged_round = warmup.diverged_round
            self.state.history.rows = list(warmup.history.rows)
            if self.done:
                return
        self.seed_globals()
        for component in (self.method, self.optimiser, self.selector):
            with self.player.calling(component):
                component.start(self.server)
        self.record_round()

    def snapshot(self) -> RunState:
        """Return the run's state, together with the attributes of its three components."""
        return replace(
            self.state,
            method=attributes_of(self.method),
            selector=attributes_of(self.selector),
            optimiser=attributes_of(self.optimiser),
        )

    def restore(self, snapshot: RunState) -> None:
        """Go back to a snapshot. The state is changed in place, as the server shows that object."""
        for name, value in vars(snapshot).items():
            if name in self.components:
                set_attributes(self.components[name], value)
            else:
                setattr(self.state, name, value)

    def extend(self, snapshot: RunState) -> None:
        """Go on from a shorter run, whose last round was tested even if that was not due."""
        self.restore(snapshot)
        if not self.is_test_due():
            for column in TESTED:
                self.state.history.rows[-1].pop(column, None)

    # A round

    def advance(self) -> None:
        """Play the next round and record it, or else note that the run has diverged."""
        self.state.round += 1
        self.state.turns = Counter()
        self.seed_globals()
        try:
            cohort = self.select_cohort()
            self.train_cohort(cohort)
            for component in (self.optimiser, self.selector):
                with self.player.calling(component):
                    component.observe(self.server, cohort)
            if not self.partition.labelled.all():  # there, methods differ tenfold in their steps
                self.count_steps()
            step_loss = mean_loss(self.dispatcher.traces())
            self.dispatcher.forget_cohort()
            self.record_round(step_loss)
        except Diverged:
            self.state.diverged_round = self.schedule[self.state.round]

    def seed_globals(self) -> None:
        """Seed the global generators, so that users' code which draws from them resumes exactly."""
        seed = int(self.server.rng("globals").integers(2**32))
        seed_globals(seed, self.device)

    def select_cohort(self) -> Cohort:
        server = self.server
        with self.player.calling(self.selector):
            choice = self.selector.select(server, self.cohort_size)
        cohort = checked_cohort(self.selector, choice, server.clients, self.cohort_size)
        self.dispatcher.forget_cohort()  # the selector's own turns are no part of the round
        if isinstance(choice, Mapping):
            self.dispatcher.weigh_cohort(choice)

        self.state.history.selections[cohort] += 1
        has_both_kinds = self.partition.labelled.any() and not server.labelled.all()
        if has_both_kinds and self.cohort_size < server.clients:
            server.count("labelled_selected", server.labelled[cohort].sum())
        return cohort

    def train_cohort(self, cohort: Cohort) -> None:
        """Replace the global model with the one that this cohort's training gives."""
        if len(cohort):
            self.state.weights = self.player.concluded(self.player.play(cohort))
        if not is_finite(self.state.weights, self.backend.copies.masks):
            raise Diverged

    def count_steps(self) -> None:
        """Count the steps of this round's real turns, the server's apart from the clients'."""
        self.server.count("local_steps", 0)
        for turn in self.dispatcher.turns:
            column = "server_steps" if turn.id in self.server.itself else "local_steps"
            self.server.count(column, int(turn.trace.steps))

    def record_round(self, step_loss: float | None = None) -> None:
        """Test the model if that is due, and add the round's row to the history."""
        measured = self.measure_model() if self.is_test_due() else {}
        if step_loss is not None:
            measured[STEP_LOSS] = step_loss
        self.state.history.close_round(self.method.phase, self.schedule[self.state.round], measured)

    # Testing

    def is_test_due(self) -> bool:
        return self.done or self.state.round % self.training.evaluate_every == 0

    def measure_model(self) -> dict[str, float]:
        """Return the global model's scores on the test set, and on any validation split."""
        measured = self.evaluate(self.test)
        if not isfinite(measured["loss"]):
            if self.state.round == 0:
                raise InputError("model: its loss is not finite even before training.")
            raise Diverged
        if self.validation:
            for name, value in self.evaluate(self.validation).items():
                if name != "loss":
                    measured[f"validation_{name}"] = value
        return measured

    def evaluate(self, images: EvaluationSet) -> dict[str, float]:
        """Return the global model's scores on these images."""
        return score(self.logits(images), images.labels)

    def logits(self, images: EvaluationSet) -> torch.Tensor:
        """Return the global model's logits for these images."""
        return self.backend.evaluate(self.state.weights, images.chunks())

    # The end

    def details(self) -> dict[str, ArrayLike]:
        """Return the arrays that are stored with the finished run, by name."""
        details = self.engines_details()
        if self.state.round and not self.has_diverged:
            self.seed_globals()
            for component in (self.selector, self.method, self.optimiser):
                with self.player.calling(component):
                    details |= storable_details(component, component.details(self.server), details)
        return details

    def engines_details(self) -> dict[str, ArrayLike]:
        """Return the details that come from no hook: who holds what, and the logged series."""
        data = self.data
        server = self.server
        owners = self.partition.owners
        details: dict[str, ArrayLike] = {
            "class_counts": class_counts(owners, data.train_labels, server.clients, server.classes),
            "sizes": server.sizes,
            "labelled": server.labelled,
            "classes": np.array(data.classes),
            "selections": self.state.history.selections,
        }
        for name, series in self.state.history.series.items():
            details[name] = np.array(series)
        if self.partition.scenario != "labelled-clients":
            details["label_counts"] = label_counts(data, self.partition)
        if data.sites is not None:
            first_rows = [rows[0] for rows in self.partition.members(held_out=False)]
            details["sites"] = np.array(data.site_names)[data.sites[first_rows]]
        if data.shared_lesions is not None:
            details["shared_lesions"] = data.shared_lesions
        return details


def partition_for(method: Method, partition: Partition, data: Prepared) -> Partition:
    """Return the partition as a method sees it, which may be with fewer images or more labels."""
    if method.ignores_unlabelled:
        partition = partition.labelled_parts()
    if method.sees_all_labels:
        clients_labels = data.train_labels[partition.owners >= 0]
        if (clients_labels < 0).any():
            raise error_in(method, "needs every label, but some images have none")
        partition = partition.with_every_label()
    return partition


def images_for_testing(data: Prepared, like: Images) -> EvaluationSet:
    """Return the test set, on the device and in the layout of the training images."""
    images = Images(data.test_images, data, like.training, like.pixels.device)
    images.layout = like.layout
    return EvaluationSet(images, np.arange(len(data.test_labels)), data.test_labels)


def images_for_validation(
    data: Prepared, partition: Partition, images: Images
) -> EvaluationSet | None:
    """Return the validation split of the training images, if the partition has one."""
    rows = np.flatnonzero(partition.owners == VALIDATION)
    if not len(rows):
        return None
    return EvaluationSet(images, rows, data.train_labels)


def label_counts(data: Prepared, partition: Partition) -> ArrayLike:
    """Return each client's number of known labels of each class. The last row is the server's."""
    clients = len(partition.labelled)
    owners = np.where(partition.owners == SERVER, clients, partition.owners)
    known_labels = partition.visible_labels(data.train_labels)
    return class_counts(owners, known_labels, clients + 1, len(data.classes))
