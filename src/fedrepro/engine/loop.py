"""The one round loop, which every method and both warm-ups share."""

from collections import Counter
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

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
    error_in,
)
from fedrepro.engine.backends.build import build_backend
from fedrepro.engine.draws import seed_globals
from fedrepro.engine.feedback import mean_loss
from fedrepro.engine.guard import check_cohort, check_weights, guarded, kept
from fedrepro.engine.history import STEP_LOSS, TESTED, VALIDATED, History
from fedrepro.engine.images import EvaluationSet, Images
from fedrepro.engine.metrics import score
from fedrepro.engine.rehearsal import Builder
from fedrepro.engine.rounds import Round
from fedrepro.engine.server import Server
from fedrepro.engine.state import RunState
from fedrepro.engine.training import Training
from fedrepro.engine.weights import Diverged, is_finite, weights_of
from fedrepro.errors import InputError


@dataclass(frozen=True)
class Recipe:
    seed: int
    training: Training
    builder: Builder
    method: Method
    selector: Selector
    optimiser: Optimiser = field(default_factory=Optimiser)

    @property
    def components(self) -> dict[str, Component]:
        return {"method": self.method, "selector": self.selector, "optimiser": self.optimiser}


class Run:
    """Call `begin` or `restore`, then `advance` until `done`."""

    def __init__(
        self, recipe: Recipe, data: Prepared, partition: Partition, device: torch.device
    ) -> None:
        self.method, self.selector, self.optimiser = (
            recipe.method,
            recipe.selector,
            recipe.optimiser,
        )
        self.components = recipe.components
        self.data, self.partition, self.device = data, partition, device
        training, clients = recipe.training, len(partition.labelled)
        if self.method.ignores_unlabelled:
            partition = partition.labelled_parts()
        if self.method.sees_all_labels:
            if (data.train_labels[partition.owners >= 0] < 0).any():
                raise error_in(self.method, "needs every label, but some images have none")
            partition = partition.with_every_label()
        self.count = training.clients_per_round or clients
        check_counts(self.components.values(), clients, self.count)
        images = Images(data.train_images, data, training, device)
        self.backend = build_backend(
            recipe.builder,
            images,
            len(data.classes),
            recipe.seed,
            self.method,
            self.selector,
            self.optimiser,
        )
        self.round = Round(self.method, self.optimiser, self.backend.copies.trainable)
        history = History(len(data.classes), np.zeros(clients, np.int64))
        self.state = RunState(self.method.phase, weights_of(self.backend.copies.model), history)
        self.server = Server(
            self.state, data, partition, images, self.backend, recipe.seed, self.round
        )
        test_images = Images(data.test_images, data, training, device)
        test_images.layout = images.layout
        self.test = EvaluationSet(test_images, np.arange(len(data.test_labels)), data.test_labels)
        held = np.flatnonzero(partition.owners == VALIDATION)
        self.validation = EvaluationSet(images, held, data.train_labels) if len(held) else None
        self.schedule = self.method.schedule(self.server)

    @property
    def done(self) -> bool:
        return self.state.diverged_round is not None or self.state.round >= len(self.schedule) - 1

    def begin(self, warmup: RunState | None = None) -> None:
        """Start from random weights, or from where a warm-up ended."""
        if warmup and warmup.phase == self.method.phase:
            self.extend(warmup)
            return
        if warmup:
            self.state.weights, self.state.diverged_round = warmup.weights, warmup.diverged_round
            self.state.history.rows = list(warmup.history.rows)
            self.server.sync()
            if self.done:
                return
        self.seed_globals()
        for component in (self.method, self.optimiser, self.selector):
            with guarded(component, self.server):
                component.start(self.server)
        self.record()

    def advance(self) -> None:
        server, state = self.server, self.state
        state.round, state.turns = state.round + 1, Counter()
        server.sync()
        self.seed_globals()
        try:
            cohort = self.select()
            weights = self.round.play(server, cohort)
            if len(cohort) and self.method.overrides("conclude"):
                with guarded(self.method, server):
                    weights = self.method.conclude(server, weights)
                weights = check_weights(self.method, weights, state.weights)
            state.weights = weights
            server.sync()
            if not is_finite(state.weights, self.backend.copies.masks):
                raise Diverged
            for component in (self.optimiser, self.selector):
                with guarded(component, server):
                    component.observe(server, cohort)
            if not self.partition.labelled.all():  # with few labels, methods differ tenfold in them
                server.count_steps()
            step_loss = mean_loss(server.traces())
            server.begin_round(())  # frees the cohort's models
            self.record(step_loss)
        except Diverged:
            state.diverged_round = self.schedule[state.round]

    def select(self) -> Cohort:
        with guarded(self.selector, self.server):
            chosen = self.selector.select(self.server, self.count)
        cohort = check_cohort(self.selector, chosen, self.server.clients, self.count)
        self.server.begin_round(chosen)
        self.state.history.selections[cohort] += 1
        is_mixed = self.partition.labelled.any() and not self.server.labelled.all()
        if self.count < self.server.clients and is_mixed:
            self.server.count("labelled_selected", self.server.labelled[cohort].sum())
        return cohort

    def seed_globals(self) -> None:
        """Users' code may draw from the global generators, and must resume exactly too."""
        seed_globals(int(self.server.rng("globals").integers(2**32)), self.device)

    def record(self, step_loss: float | None = None) -> None:
        round, measured = self.state.round, {}
        if self.done or round % self.server.training.evaluate_every == 0:
            measured = self.evaluate(self.test)
            if not isfinite(measured["loss"]):
                if round == 0:
                    raise InputError("model: its loss is not finite even before training.")
                raise Diverged
            if self.validation:
                scores = self.evaluate(self.validation)
                measured |= {
                    f"validation_{name}": scores[name] for name in scores if name != "loss"
                }
        if step_loss is not None:
            measured[STEP_LOSS] = step_loss
        self.state.history.close_round(self.method.phase, self.schedule[round], measured)

    def evaluate(self, images: EvaluationSet) -> dict[str, float]:
        return score(self.logits(images), images.labels)

    def logits(self, images: EvaluationSet) -> torch.Tensor:
        return self.backend.evaluate(self.state.weights, images.chunks())

    def snapshot(self) -> RunState:
        attributes: dict[str, Any] = {
            role: attributes_of(each) for role, each in self.components.items()
        }
        return replace(self.state, **attributes)

    def restore(self, state: RunState) -> None:
        vars(self.state).update(vars(state), **{role: {} for role in self.components})
        self.server.sync()
        for role, component in self.components.items():
            vars(component).update(getattr(state, role))

    def extend(self, state: RunState) -> None:
        """Go on from a shorter run, whose last round was tested even if that was not due."""
        self.restore(state)
        if not self.done and state.round % self.server.training.evaluate_every:
            for name in TESTED + VALIDATED:
                state.history.rows[-1].pop(name, None)

    def details(self) -> dict[str, ArrayLike]:
        data, server = self.data, self.server
        details: dict[str, ArrayLike] = {
            "class_counts": class_counts(
                self.partition.owners, data.train_labels, server.clients, server.classes
            ),
            "sizes": server.sizes,
            "labelled": server.labelled,
            "classes": np.array(data.classes),
            "selections": self.state.history.selections,
            **{name: np.array(series) for name, series in self.state.history.series.items()},
        }
        if self.partition.scenario != "labelled-clients":  # the last row is the server's
            owners = np.where(
                self.partition.owners == SERVER, server.clients, self.partition.owners
            )
            known = self.partition.known(data.train_labels)
            details["label_counts"] = class_counts(
                owners, known, server.clients + 1, server.classes
            )
        if data.sites is not None:
            firsts = [rows[0] for rows in self.partition.members(held_out=False)]
            details["sites"] = np.array(data.site_names)[data.sites[firsts]]
        if data.shared_lesions is not None:
            details["shared_lesions"] = data.shared_lesions
        if server.round and self.state.diverged_round is None:
            self.seed_globals()
            for component in (self.selector, self.method, self.optimiser):
                with guarded(component, server):
                    details |= kept(component, component.details(server), details)
        return details
