"""The one round loop, which every method and both warm-ups share."""

import random
from collections import Counter
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from fedrepro.data.partition import VALIDATION, Partition, class_counts
from fedrepro.data.prepared import Prepared
from fedrepro.engine.build import Builder, build_learner
from fedrepro.engine.guard import guarded
from fedrepro.engine.images import Images, Scored
from fedrepro.engine.learner import seed_torch
from fedrepro.engine.ledger import TESTED, Ledger
from fedrepro.engine.metrics import score
from fedrepro.engine.parts import Cohort, Method, Part, Selector, blamed, is_built_in
from fedrepro.engine.rules import check_cohort, check_counts, check_weights
from fedrepro.engine.server import Server
from fedrepro.engine.training import Training
from fedrepro.engine.weights import Diverged, is_finite
from fedrepro.errors import InputError

State = dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    seed: int
    training: Training
    builder: Builder
    method: Method
    selector: Selector


class Run:
    """Call `begin` or `restore`, then `advance` until `done`."""

    def __init__(
        self, recipe: Recipe, data: Prepared, partition: Partition, device: torch.device
    ) -> None:
        self.method, self.selector = recipe.method, recipe.selector
        self.data, self.partition, self.device = data, partition, device
        training, clients = recipe.training, len(partition.labelled)
        if self.method.sees_all_labels:
            if (data.train_labels[partition.owners >= 0] < 0).any():
                raise blamed(self.method, "needs every label, but some images have none")
            partition = replace(partition, labelled=np.ones(clients, bool))
        self.count = training.clients_per_round or clients
        check_counts([self.method, self.selector], clients, self.count)
        images = Images(data.train_images, data, training, device)
        stock = not is_built_in(self.method)  # users' methods may look inside the model
        self.learner = build_learner(recipe.builder, images, len(data.classes), recipe.seed, stock)
        self.server = Server(data, partition, images, self.learner, recipe.seed, self.method.phase)
        test_images = Images(data.test_images, data, training, device)
        test_images.layout = images.layout
        self.test = Scored(test_images, np.arange(len(data.test_labels)), data.test_labels)
        held = np.flatnonzero(partition.owners == VALIDATION)
        self.validation = Scored(images, held, data.train_labels) if len(held) else None
        self.schedule = self.method.schedule(self.server)
        self.diverged_round: int | None = None

    @property
    def ledger(self) -> Ledger:
        return self.server._ledger

    @property
    def done(self) -> bool:
        return self.diverged_round is not None or self.server.round >= len(self.schedule) - 1

    def begin(self, warmup: State | None = None) -> None:
        """Start from random weights, or from where a warm-up ended."""
        if warmup and warmup["phase"] == self.method.phase:
            self.extend(warmup)
            return
        if warmup:
            self.server.weights, self.diverged_round = warmup["weights"], warmup["diverged_round"]
            self.ledger.rows = list(warmup["ledger"]["rows"])
            if self.done:
                return
        self.seed_globals()
        for part in (self.method, self.selector):
            with guarded(part, self.server):
                part.start(self.server)
        self.record()

    def advance(self) -> None:
        server = self.server
        server.round += 1
        server._turns.clear()
        self.seed_globals()
        try:
            cohort = self.select()
            with guarded(self.method, server):
                weights = self.method.round(server, cohort)
            server.weights = check_weights(self.method, weights, server.weights)
            if not is_finite(server.weights):
                raise Diverged
            with guarded(self.selector, server):
                self.selector.observe(server, cohort)
            self.record()
        except Diverged:
            self.diverged_round = self.schedule[server.round]

    def select(self) -> Cohort:
        with guarded(self.selector, self.server):
            chosen = self.selector.select(self.server, self.count)
        cohort = check_cohort(self.selector, chosen, self.server.clients, self.count)
        self.ledger.selections[cohort] += 1
        return cohort

    def seed_globals(self) -> None:
        """Users' code may draw from the global generators, and must resume exactly too."""
        seed = int(self.server.rng("globals").integers(2**32))
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        seed_torch(seed, self.device)

    def record(self) -> None:
        round, measured = self.server.round, {}
        if self.done or round % self.server.training.evaluate_every == 0:
            measured = self.evaluate(self.test)
            if not isfinite(measured["loss"]):
                if round == 0:
                    raise InputError("model: its loss is not finite even before training.")
                raise Diverged
            if self.validation:
                measured["validation_accuracy"] = self.evaluate(self.validation)["accuracy"]
        self.ledger.close_round(phase=self.method.phase, round=self.schedule[round], **measured)

    def evaluate(self, images: Scored) -> dict[str, float]:
        return score(self.learner.evaluate(self.server.weights, images.chunks()), images.labels)

    def state(self) -> State:
        """All that survives a round."""
        return {
            "phase": self.method.phase,
            "round": self.server.round,
            "diverged_round": self.diverged_round,
            "weights": self.server.weights,
            "velocities": self.server._velocities,
            "turns": self.server._turns,
            "ledger": vars(self.ledger),
            "method": state_of(self.method),
            "selector": state_of(self.selector),
        }

    def restore(self, state: State) -> None:
        self.server.round, self.diverged_round = state["round"], state["diverged_round"]
        self.server.weights, self.server._velocities = state["weights"], state["velocities"]
        self.server._turns = Counter(state.get("turns"))
        self.server._ledger = Ledger(**state["ledger"])
        vars(self.method).update(state["method"])
        vars(self.selector).update(state["selector"])

    def extend(self, state: State) -> None:
        """Go on from a shorter run, whose last round was tested even if that was not due."""
        self.restore(state)
        if not self.done and self.server.round % self.server.training.evaluate_every:
            for name in TESTED:
                self.ledger.rows[-1].pop(name, None)

    def details(self) -> dict[str, ArrayLike]:
        data, server = self.data, self.server
        details: dict[str, ArrayLike] = {
            "class_counts": class_counts(
                self.partition.owners, data.train_labels, server.clients, server.classes
            ),
            "sizes": server.sizes,
            "labelled": server.labelled,
            "classes": np.array(data.classes),
            "selections": self.ledger.selections,
            **{name: np.array(series) for name, series in self.ledger.series.items()},
        }
        if data.sites is not None:
            firsts = [rows[0] for rows in self.partition.members(held_out=False)]
            details["sites"] = np.array(data.site_names)[data.sites[firsts]]
        if data.shared_lesions is not None:
            details["shared_lesions"] = data.shared_lesions
        if server.round and self.diverged_round is None:
            self.seed_globals()
            for part in (self.selector, self.method):
                with guarded(part, server):
                    details |= part.details(server)
        return details


def state_of(part: Part) -> State:
    return {name: value for name, value in vars(part).items() if name != "settings"}
