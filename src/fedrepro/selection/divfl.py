"""DivFL (Balakrishnan et al., ICLR 2022), after its authors' release."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from fedrepro.engine.algorithm import Cohort, Selector
from fedrepro.engine.work import Federation, Work
from fedrepro.selection.similarity import Array, distances, remember, sweep
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

    from fedrepro.engine.feedback import Feedback
    from fedrepro.engine.server import Server


class DivFlSettings(Settings):
    gradients: Literal["stale", "fresh"] = "stale"
    """`stale`: each client's last. `fresh`: every client trains before each selection."""
    stochastic: bool = False
    """Try only a random tenth of the clients for each pick, but at least a cohort's worth."""


def mean_gradient(feedback: Feedback) -> Tensor:
    """Return the mean gradient of a client's steps, up to its sign, if they were plain SGD."""
    summed_rates = feedback.lr * feedback.steps
    return feedback.vector() / (summed_rates or 1)


def representatives(distance: Array, count: int, tried: int, rng: np.random.Generator) -> Cohort:
    """Greedily lower the summed distance from each client to its nearest pick."""
    nearest = np.full(len(distance), np.inf)
    unpicked = np.arange(len(distance))
    picks = []
    for _ in range(count):
        candidates = np.sort(rng.permutation(unpicked)[:tried])
        costs = np.minimum(distance[candidates], nearest).sum(1)
        pick = candidates[costs.argmin()]
        picks.append(pick)
        nearest = np.minimum(distance[pick], nearest)
        unpicked = unpicked[unpicked != pick]
    return np.array(picks)


class DivFl(Selector):
    """Take the clients whose gradients best stand in for those of all."""

    label = "DivFL"
    colour = "#CC79A7"
    runs_trials = True
    compares_all_pairs = True
    extendable = True
    settings: DivFlSettings = DivFlSettings()

    def kept_models(self, clients: int) -> float:
        models_per_client = 3 if self.settings.gradients == "fresh" else 1
        return clients * models_per_client

    def selection_work(self, federation: Federation, round: Work) -> Work:
        if self.settings.gradients == "stale":
            return Work()
        return federation.training.rounds * federation.clients / federation.cohort * round

    def start(self, server: Server) -> None:
        self.gradients = server.blank_vectors()
        self.products = np.zeros((server.clients, server.clients))
        self.has_trained = np.zeros(server.clients, bool)

    def select(self, server: Server, count: int) -> Cohort:
        if self.settings.gradients == "fresh":
            self.learn(server.trial_feedback(range(server.clients)))
        if not self.has_trained.all():
            return sweep(server, self.has_trained, count)
        tried = max(count, server.clients // 10) if self.settings.stochastic else server.clients
        return representatives(distances(self.products), count, tried, server.rng())

    def observe(self, server: Server, cohort: Cohort) -> None:
        if self.settings.gradients == "stale":
            self.learn(server.feedback())

    def learn(self, feedback: dict[int, Feedback]) -> None:
        """Remember the gradients of the clients that gave this feedback."""
        latest = {id: mean_gradient(feedback[id]) for id in feedback}
        remember(self.gradients, self.products, latest)
        self.has_trained[list(latest)] = True
