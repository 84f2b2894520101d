"""HiCS-FL (Chen and Vikalo, NeurIPS 2024), as in the paper. Its release is another algorithm."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import NonNegativeFloat, PositiveFloat

from fedrepro.engine.algorithm import Cohort, Selector, Shapes
from fedrepro.selection.afl import softmax_sample
from fedrepro.selection.similarity import Array, angles, members, sweep, ward
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from fedrepro.engine.server import Server


class HicsSettings(Settings):
    temperature: PositiveFloat = 2.5
    """T, as a multiple of the learning rate at which an update was made."""
    entropy_weight: NonNegativeFloat = 10
    """λ, the weight of a difference in entropy beside an angle."""
    preference: NonNegativeFloat = 4
    """γ₀, how much the first rounds prefer clusters with balanced labels."""
    refresh: bool = True
    """Take in a client's update each time it trains. Off: only its first, as in the release."""


def output_bias(shapes: Shapes, classes: int) -> str:
    """Return the name of the last bias that has one number for each class."""
    for name in reversed(list(shapes)):
        if name.endswith("bias") and tuple(shapes[name]) == (classes,):
            return name
    raise ValueError("HiCS-FL reads the bias of the output layer, and this model has none.")


def log_softmax(values: Array) -> Array:
    return np.asarray(values - np.logaddexp.reduce(values, -1, keepdims=True))


def entropies(scaled: Array) -> Array:
    """Return the guess at each client's label entropy, from its Δb / T (eq. 7)."""
    logs = log_softmax(scaled)
    return np.asarray(-(np.exp(logs) * logs).sum(1))


def dissimilarity(scaled: Array, entropy: Array, weight: float) -> Array:
    """Return each pair's angle, plus its weighted difference in entropy (eq. 9)."""
    entropy_gaps = np.abs(entropy[:, None] - entropy)
    return np.asarray(angles(scaled @ scaled.T) + weight * entropy_gaps)


def clusters(matrix: Array, count: int) -> list[list[int]]:
    """Return the clusters that Ward's joins give, stopped where `count` of them are left."""
    if count == len(matrix):
        return [[id] for id in range(count)]
    joins = len(matrix) - count
    tree = ward(matrix)
    joined = set(tree[:joins, :2].astype(int).flat)
    nodes = members(tree)[: len(matrix) + joins]
    return [node for number, node in enumerate(nodes) if number not in joined]


def log_chances(
    groups: list[list[int]], entropy: Array, sizes: NDArray[np.int64], gamma: float
) -> Array:
    """Return the log chances of drawing a cluster by entropy, then a client by size (eq. 10)."""
    logs = np.zeros(len(sizes))
    mean_entropies = np.array([entropy[group].mean() for group in groups])
    group_logs = log_softmax(gamma * mean_entropies)
    for group, group_log in zip(groups, group_logs, strict=True):
        logs[group] = group_log + np.log(sizes[group] / sizes[group].sum())
    return logs


class Hics(Selector):
    """Prefer clients with balanced labels, as guessed from the update of the output bias."""

    label = "HiCS-FL"
    colour = "#7B3FA0"
    shown_outputs = ("entropies",)
    asks_for_losses = False
    compares_all_pairs = True
    settings: HicsSettings = HicsSettings()

    def check_model(self, shapes: Shapes, classes: int) -> None:
        output_bias(shapes, classes)

    def start(self, server: Server) -> None:
        self.scaled = np.zeros((server.clients, server.classes))  # Δb / T
        self.has_trained = np.zeros(server.clients, bool)

    def select(self, server: Server, count: int) -> Cohort:
        if not self.has_trained.all():
            return sweep(server, self.has_trained, count)
        entropy = entropies(self.scaled)
        groups = clusters(dissimilarity(self.scaled, entropy, self.settings.entropy_weight), count)
        gamma = self.settings.preference * (1 - server.round / server.training.rounds)
        logs = log_chances(groups, entropy, server.sizes, gamma)
        return softmax_sample(logs, count, server.rng())

    def observe(self, server: Server, cohort: Cohort) -> None:
        for id, feedback in server.feedback().items():
            if self.settings.refresh or not self.has_trained[id]:
                update = feedback.update()
                shapes = {name: tensor.shape for name, tensor in update.items()}
                bias = update[output_bias(shapes, server.classes)].cpu().numpy()
                self.scaled[id] = bias / (self.settings.temperature * feedback.lr)
        self.has_trained[cohort] = True

    def details(self, server: Server) -> dict[str, ArrayLike]:
        guessed = np.where(self.has_trained, entropies(self.scaled), np.nan)
        return {"entropies": guessed.astype(np.float32)}
