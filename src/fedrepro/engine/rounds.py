"""Turns a cohort into the next model, by the method's average and then the optimiser's step."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial

import numpy as np
import torch

from fedrepro.engine.algorithm import Cohort, Component, Method, Optimiser
from fedrepro.engine.correction import bypass_problem
from fedrepro.engine.dispatcher import Dispatcher
from fedrepro.engine.draws import torch_generators_as_found
from fedrepro.engine.feedback import Trace
from fedrepro.engine.guard import refusing_changes
from fedrepro.engine.hook_results import checked_weights
from fedrepro.engine.server import Server, Trial
from fedrepro.engine.users_code import check_tensors, error_in, is_built_in
from fedrepro.engine.weights import Weights

COST_COLUMNS = ("client_trainings", "loss_reports", "extra_models_sent")
"""Of all that a trial counts, only these reach the run's history."""


class RoundPlayer:
    """A round player calls the hooks of a method and an optimiser, in a run or in a trial."""

    def __init__(self, method: Method, optimiser: Optimiser, dispatcher: Dispatcher) -> None:
        self.method = method
        self.optimiser = optimiser
        self.dispatcher = dispatcher
        # A bound method would make a cycle, and a trial's models would wait for the collector.
        self.server = Server(dispatcher, partial(play_trial, method, optimiser, dispatcher))

    @contextmanager
    def calling(self, component: Component) -> Iterator[None]:
        """Surround a call of a hook. Only a method's turns are real, unless the hook says so."""
        is_method = isinstance(component, Method)
        with (
            refusing_changes(component, self.server),
            self.dispatcher.defaulting_to(discard=not is_method),
        ):
            yield

    def play(self, cohort: Cohort) -> Weights:
        """Return the weights after the method's round and the optimiser's server step."""
        if not len(cohort):
            return self.server.weights
        with self.calling(self.method):
            mean = self.method.round(self.server, cohort)
        if mean is self.server.weights:  # no client had any weight
            return mean
        mean = checked_weights(self.method, mean, self.server.weights)
        if self.optimiser.overrides("correction") and not is_built_in(self.method):
            self.check_steps_were_corrected(mean)
        if self.optimiser.overrides("server_step"):
            return self.after_server_step(mean)
        return mean

    def concluded(self, weights: Weights) -> Weights:
        """Return the next global model, given the weights that `play` gave."""
        if not self.method.overrides("conclude"):
            return weights
        with self.calling(self.method):
            weights = self.method.conclude(self.server, weights)
        return checked_weights(self.method, weights, self.server.weights)

    def global_parameters(self) -> Weights:
        """Return the global model's trainable parameters."""
        trainable = self.dispatcher.backend.copies.trainable
        return {name: self.server.weights[name] for name in trainable}

    def check_steps_were_corrected(self, mean: Weights) -> None:
        if has_trained_without_steps(self.dispatcher.traces(), self.global_parameters(), mean):
            raise error_in(self.method, bypass_problem(self.optimiser))

    def after_server_step(self, mean: Weights) -> Weights:
        """Step the parameters alone, as a step could make batch norm's variance negative."""
        parameters = self.global_parameters()
        update = {name: mean[name] - parameters[name] for name in parameters}
        with self.calling(self.optimiser):
            step = self.optimiser.server_step(self.server, dict(update))
        check_tensors(self.optimiser, "server_step", step, update, may_omit=False)
        stepped = {name: parameters[name] + step[name] for name in parameters}
        return mean | stepped


def play_trial(
    method: Method, optimiser: Optimiser, dispatcher: Dispatcher, cohort: Iterable[int]
) -> Trial:
    """Play a round with copies of the method and the optimiser, and count only its cost."""
    method, optimiser = deepcopy((method, optimiser))
    trial_dispatcher = dispatcher.for_trial(optimiser)
    player = RoundPlayer(method, optimiser, trial_dispatcher)
    with torch_generators_as_found(dispatcher.backend.copies.device):
        ids = [int(id) for id in cohort]
        weights = player.play(np.array(ids))
    tally = trial_dispatcher.state.history.tally
    for column in COST_COLUMNS:
        if column in tally:
            dispatcher.state.history.count(column, tally[column])
    return Trial(weights, trial_dispatcher.turns)


def has_trained_without_steps(traces: list[Trace], received: Weights, mean: Weights) -> bool:
    """Return whether parameters moved with no step of ours, in one turn or in the whole round."""
    stepless = [trace for trace in traces if not trace.steps]
    for trace in stepless:
        if trace.has_gradients and trace.weights and has_moved(trace.weights, received):
            return True
    if not traces or len(stepless) < len(traces):
        return False
    return has_moved(mean, received)


def has_moved(weights: Weights, received: Weights) -> bool:
    return not all(torch.allclose(weights[name], received[name]) for name in received)
