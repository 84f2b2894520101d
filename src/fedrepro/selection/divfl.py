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
    """Up to its sign, under plain SGD."""
    return feedback.vector() / ((feedback.lr * feedback.steps) or 1)


def representatives(distance: Array, count: int, tried: int, rng: np.random.Generator) -> Cohort:
    """Greedily lower the summed distance from each client to its nearest pick."""
    nearest, left, picks = np.full(len(distance), np.inf), np.arange(len(distance)), []
    for _ in range(count):
        candidates = np.sort(rng.permutation(left)[:tried])
        costs = np.minimum(distance[candidates], nearest).sum(1)
        picks.append(pick := candidates[costs.argmin()])
        nearest, left = np.minimum(distance[pick], nearest), left[left != pick]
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
        return clients * (3 if self.settings.gradients == "fresh" else 1)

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
        latest = {id: mean_gradient(each) for id, each in feedback.items()}
        remember(self.gradients, self.products, latest)
        self.has_trained[list(latest)] = True
