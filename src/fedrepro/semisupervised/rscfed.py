"""RSCFed (Liang et al., CVPR 2022): average the consensus of random subsets of clients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from fedrepro.engine.algorithm import Cohort
from fedrepro.engine.batch_step import BatchStep
from fedrepro.engine.weights import Diverged, Weights, average
from fedrepro.engine.work import Federation, Work
from fedrepro.semisupervised.base import TWO_KINDS, SemiSupervised, Update, raised_shares
from fedrepro.semisupervised.teacher import Memory, Teacher, squared_distance
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor, nn

    from fedrepro.engine.client import Client
    from fedrepro.engine.server import Server

Array = NDArray[np.float64]


class RscFedSettings(Settings):
    subsets: int = Field(3, ge=1, le=1000)
    """Independent subsets of clients in a round."""
    subset_size: PositiveInt = 5
    """Clients in a subset."""
    strength: NonNegativeFloat = 0.02
    """The weight of the consistency loss."""
    lr_factor: PositiveFloat = 1.05
    """Multiplies `unlabelled_lr`: the release trains at 0.021 where the others use 0.02."""
    teacher_decay: float = Field(0.999, ge=0, le=1)
    """How slowly a teacher follows its client."""
    distance_scale: NonNegativeFloat = 1e4
    """β, how hard a client is penalised for lying far from its subset's mean."""
    labelled_distance_scale: NonNegativeFloat = 100
    """β in a subset that has a labelled client."""
    labelled_share: float = Field(0.5, gt=0, lt=1)
    """The labelled clients' joint base weight in a subset."""


def sharpened(probabilities: Tensor) -> Tensor:
    """Return the probabilities at the temperature 1/2."""
    squared = probabilities.square()
    return squared / squared.sum(1, keepdim=True)


def consistency_step(
    client: Client, first: Tensor, second: Tensor, teacher: nn.Module, strength: float
) -> Tensor:
    """Move the student's answers on one view toward the teacher's on another, and return them."""
    target = sharpened(client.predict(second, teacher))
    probabilities = client.logits(first).softmax(1)
    client.step(strength * squared_distance(probabilities, target))
    return probabilities.detach()


def gap(first: Tensor, second: Tensor) -> Tensor:
    """Return the difference, which is 0 also where both are a mask's −inf."""
    return (first - second).masked_fill_(first == second, 0)


def distance(first: Weights, second: Weights) -> float:
    """Return the sum of the L2 norms of the floating-point tensors' differences."""
    import torch

    names = [name for name, tensor in first.items() if tensor.is_floating_point()]
    norms = [gap(first[name], second[name]).norm() for name in names]
    return float(torch.stack(norms).sum())


def reweighted(base: Array, distances: Array, sizes: Array, scale: float) -> Array:
    """Return shares ∝ base · exp(−β · distance / size), computed in log space."""
    logs = np.log(base) - scale * distances / sizes
    shares = np.exp(logs - logs.max())
    return np.asarray(shares / shares.sum())


class RscFed(SemiSupervised):
    """Match a mean teacher, and average random subsets in which far models count for less."""

    label = "RSCFed"
    colour = "#009E73"
    home = "labelled-clients"
    unsuited: ClassVar = {
        "every-client": TWO_KINDS,
        "server": "few of its subsets would hold the server",
    }
    extendable = True
    why_no_selector = "it draws subsets of clients by itself"
    settings: RscFedSettings = RscFedSettings()

    def check(self, clients: int, count: int) -> None:
        if self.settings.subset_size > count:
            raise ValueError(
                f"subset_size: {self.settings.subset_size} is more than a round's {count} clients."
            )

    def kept_models(self, clients: int) -> float:
        return clients  # teachers

    def round_work(self, federation: Federation) -> Work:
        return self.settings.subsets * self.settings.subset_size * self.turn_work(federation)

    def unlabelled_work(self, images: float) -> Work:
        """Count a step on every image, at 1.2 times the cost of a plain one."""
        return Work(trained=1.2 * images, predicted=images)

    def start(self, server: Server) -> None:
        self.teachers: Memory = {}

    def round(self, server: Server, cohort: Cohort) -> Weights:
        rng = server.rng("subsets")
        models = []
        for _ in range(self.settings.subsets):
            subset = rng.choice(cohort, self.settings.subset_size, replace=False)
            models.append(super().round(server, subset))
        return average(models)

    def train_unlabelled(self, server: Server, client: Client) -> float:
        teacher = Teacher(client, self.teachers, self.settings.teacher_decay)
        strength = self.settings.strength
        client.lr *= self.settings.lr_factor
        for epoch in client.epochs:
            views = [client.view(epoch), client.view(epoch, which=1)]
            step = BatchStep(consistency_step, *views, teacher=teacher.model, strength=strength)
            for _ in client.steps(step, epoch):
                teacher.follow()
        self.teachers[client.id] = teacher.memory()
        return client.size

    def aggregate(self, server: Server, updates: Sequence[Update]) -> Weights:
        """Return one subset's consensus, in which a model counts less the further out it lies."""
        settings = self.settings
        models = [update.weights for update in updates]
        base = raised_shares(updates, settings.labelled_share)
        centre = average(models, base)
        distances = np.array([distance(model, centre) for model in models])
        if not np.isfinite(distances).all():
            raise Diverged
        sizes = np.array([update.importance for update in updates])
        has_labels = any(update.labelled for update in updates)
        scale = settings.labelled_distance_scale if has_labels else settings.distance_scale
        return average(models, reweighted(base, distances, sizes, scale))
