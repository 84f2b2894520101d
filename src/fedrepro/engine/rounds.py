"""From a cohort to the next model: the method's average, and then the optimiser's server step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fedrepro.engine.algorithm import Cohort, Method, Optimiser, error_in, is_built_in
from fedrepro.engine.guard import (
    check_tensors,
    check_weights,
    escapes_correction,
    guarded,
    uncorrected,
)
from fedrepro.engine.weights import Weights

if TYPE_CHECKING:
    from fedrepro.engine.server import Server


@dataclass(frozen=True)
class Round:
    method: Method
    optimiser: Optimiser
    trainable: Sequence[str]
    """Batch-norm statistics take no server step, which could make a variance negative."""

    def play(self, server: Server, cohort: Cohort) -> Weights:
        if not len(cohort):
            return server.weights
        with guarded(self.method, server):
            mean = self.method.round(server, cohort)
        if mean is server.weights:  # no client had any weight
            return mean
        mean = check_weights(self.method, mean, server.weights)
        if self.optimiser.overrides("correction") and not is_built_in(self.method):
            received = {name: server.weights[name] for name in self.trainable}
            if escapes_correction(server.traces(), received, mean):
                raise error_in(self.method, uncorrected(self.optimiser))
        if not self.optimiser.overrides("server_step"):
            return mean
        update = {name: mean[name] - server.weights[name] for name in self.trainable}
        with guarded(self.optimiser, server):
            step = self.optimiser.server_step(server, dict(update))
        check_tensors(self.optimiser, "server_step", step, update, every=True)
        return mean | {name: server.weights[name] + step[name] for name in self.trainable}
