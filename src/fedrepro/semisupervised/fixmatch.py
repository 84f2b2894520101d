"""FixMatch (Sohn et al., NeurIPS 2020) on each client: a weak view labels a strong one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from fedrepro.engine.algorithm import Method
from fedrepro.engine.training import LABELLED, ROUNDS, WARMUP, Training
from fedrepro.engine.transfer import sent_to
from fedrepro.engine.weights import Weights, average
from fedrepro.engine.work import Work
from fedrepro.semisupervised.base import SemiSupervised, Update, raised_shares
from fedrepro.settings import Added, Settings

if TYPE_CHECKING:
    from torch import Tensor

    from fedrepro.engine.client import Client
    from fedrepro.engine.server import Server

STRONG_VIEW_COST = 0.5
"""With a small model, making a strong view costs this fraction of training on it."""


class ConsistencySettings(Settings):
    threshold: float = Field(0.95, ge=0, le=1)
    """τ. An image is kept if its likeliest class is at least this probable."""
    unlabelled_ratio: int = Field(2, ge=1, le=100)
    """μ. A step takes `batch_size` labelled images, and this many times as many of all."""
    strength: NonNegativeFloat = 1
    """λ_u, the weight of the loss on strong views."""
    labelled_share: float = Field(0.5, gt=0, lt=1)
    """The joint weight in the average of the labelled clients, or of the server."""
    warm_start: Annotated[bool, Added(as_before=False)] = False
    """With labels on every client, start from the plain warm-up, as it does in other scenarios."""


class FixMatchSettings(ConsistencySettings):
    labelled_by: Literal["local", "global"] = "local"
    """Which model gives the pseudo labels: the one in training, or the one that was received."""


def hard_targets(probabilities: Tensor, threshold: float) -> Tensor:
    """Return rows that are one-hot where the likeliest class passes the threshold, or else 0."""
    import torch

    confidence, labels = probabilities.max(1, keepdim=True)
    is_confident = confidence >= threshold
    return torch.zeros_like(probabilities).scatter(1, labels, is_confident.to(confidence))


def unlabelled_loss(strong_logits: Tensor, targets: Tensor) -> Tensor:
    """L_u = Σ KL(t ‖ q) / μB. Images that are not kept count in the divisor."""
    import torch.nn.functional as F

    return F.kl_div(strong_logits.log_softmax(1), targets, reduction="batchmean")


def labelled_batch(labelled: Tensor, size: int, rng: np.random.Generator) -> Tensor:
    """Draw a batch with replacement, as a client may have fewer labels than it takes, or none."""
    if not len(labelled):
        return labelled
    draws = rng.integers(len(labelled), size=size)
    return labelled[sent_to(labelled.device, draws)]


def pool_batches(
    client: Client, epoch: int, size: int, steps: int
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield full batches with their weak and strong views. Each pass draws all of them anew."""
    for number in count(epoch * steps):
        weak = client.view(number)
        strong = client.strong_view(number)
        batches = client.batches(number, size=size)
        for batch in islice(batches, max(client.size // size, 1)):
            yield batch, weak[batch], strong[batch]


class Consistency(SemiSupervised):
    """FixMatch and SAGE share this loop, and differ only in their targets."""

    shown_outputs = ("pseudo labels",)
    home = "every-client"
    unsuited: ClassVar = {}
    is_semi_supervised = True
    trains_on_strong_views = True
    settings: ConsistencySettings = ConsistencySettings()

    def targets(self, local: Tensor, received: Tensor) -> Tensor:
        """Return t, from both models' probabilities on the weak views. Zeros leave an image out."""
        raise NotImplementedError

    def asks_received_model(self) -> bool:
        """Return whether `targets` needs the probabilities of the model that was received."""
        return True

    def warmup(self) -> Method | None:
        if self.scenario == self.home and not self.settings.warm_start:
            return None
        return super().warmup()

    def adapt(self, training: Training) -> Training:
        if self.scenario != self.home:
            return training
        groups = [ROUNDS, LABELLED]
        if self.settings.warm_start:
            groups.append(WARMUP)
        as_labelled = {"unlabelled_lr": training.lr, "unlabelled_epochs": training.local_epochs}
        return training.using(*groups).model_copy(update=as_labelled)

    def unused_settings(self) -> dict[str, str]:
        unused = super().unused_settings()
        if self.scenario != self.home:
            return unused | {"warm_start": "it always starts from the warm-up in this scenario"}
        del unused["local_epochs"]
        return unused | {"labelled_share": "every client has some labels"}

    def unlabelled_work(self, images: float) -> Work:
        pool = self.settings.unlabelled_ratio * images
        labelled = images if self.scenario == self.home else 0
        return Work(trained=(2 + STRONG_VIEW_COST) * pool + labelled, predicted=pool)

    def images_per_step(self, batch_size: int) -> int:
        return (1 + 2 * self.settings.unlabelled_ratio) * batch_size

    def train_unlabelled(self, server: Server, client: Client) -> float:
        import torch
        import torch.nn.functional as F

        if client.size < 2:  # batch norm takes no batch of one
            return 0
        size = server.training.batch_size
        steps = max(client.size // size, 1)
        known = client.known_labels
        labelled = (known >= 0).nonzero().flatten()
        received_model = client.twin() if self.asks_received_model() else None
        latest_labels = torch.full_like(known, -1)
        for epoch in client.epochs:
            pool = pool_batches(client, epoch, self.settings.unlabelled_ratio * size, steps)
            for step, (batch, weak, strong) in enumerate(islice(pool, steps), epoch * steps):
                drawn = labelled_batch(labelled, size, client.rng("labelled batch", step))
                drawn_images = client.view(step, which=1, among=drawn)[:]
                on_weak, on_strong, on_labelled = client.joint_logits(weak, strong, drawn_images)

                local = on_weak.detach().softmax(1)
                received = local if received_model is None else client.predict(weak, received_model)
                targets = self.targets(local, received)

                loss = self.settings.strength * unlabelled_loss(on_strong, targets)
                loss += F.cross_entropy(on_labelled, known[drawn], reduction="sum") / size
                has_labels = len(drawn) > 0
                client.step_if(targets.any() | has_labels, loss)
                latest_labels[batch] = torch.where(targets.any(1), targets.argmax(1), -1)
            client.report(latest_labels)
        return client.size

    def aggregate(self, server: Server, updates: Sequence[Update]) -> Weights:
        if not any(update.importance for update in updates):
            return server.weights
        shares = raised_shares(updates, self.settings.labelled_share)
        return average([update.weights for update in updates], shares)


class FixMatch(Consistency):
    """Run FixMatch in FedAvg, with pseudo labels from the local model or the global one."""

    label = "FixMatch"
    colour = "#7B3FA0"
    extendable = True
    settings: FixMatchSettings = FixMatchSettings()

    def asks_received_model(self) -> bool:
        return self.settings.labelled_by == "global"

    def targets(self, local: Tensor, received: Tensor) -> Tensor:
        chosen = received if self.settings.labelled_by == "global" else local
        return hard_targets(chosen, self.settings.threshold)
