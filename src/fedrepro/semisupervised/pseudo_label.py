"""Figure 3's strategies make pseudo labels above one threshold, at different times."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from fedrepro.engine.batch_step import BatchStep
from fedrepro.semisupervised.base import SemiSupervised, with_true_labels
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

    from fedrepro.engine.client import Client
    from fedrepro.engine.server import Server


class ThresholdSettings(Settings):
    threshold: float = Field(0.9, ge=0, le=1)
    """An image is kept if its likeliest class is more probable than this."""


class PseudoLabelSettings(ThresholdSettings):
    labelling: Literal["fixed", "per-epoch", "per-batch"] = "fixed"
    """When labels are made: once a round, before each epoch, or before each step."""


def confident_labels(probabilities: Tensor, threshold: float) -> Tensor:
    """Return each image's likeliest class if that passes the threshold, or else -1."""
    confidence, labels = probabilities.max(1)
    return labels.where(confidence > threshold, -1)


def train_fixed(client: Client, threshold: float, relabel: bool = False) -> Tensor:
    """Label one view of each image, and train on the same views. Return how many were kept."""
    import torch

    kept = []
    for epoch in client.epochs:
        if epoch == 0 or relabel:
            view = client.view(epoch)
            labels = with_true_labels(client, confident_labels(client.predict(view), threshold))
            client.report(labels)
            kept.append(labels >= 0)
        client.train_epoch(epoch, labels, view)
    return torch.stack(kept).any(0).sum()


def per_batch_step(
    client: Client, first: Tensor, second: Tensor, known: Tensor, threshold: float
) -> Tensor:
    """Label one view of a batch, step on another, and return the pseudo labels."""
    pseudo_labels = confident_labels(client.predict(first), threshold)
    client.step_on(second, known.where(known >= 0, pseudo_labels))
    return pseudo_labels


def train_per_batch(client: Client, threshold: float) -> Tensor:
    """Have the local model label each batch before its step. Return how many images were kept."""
    import torch

    kept = []
    for epoch in client.epochs:
        first = client.view(epoch)
        second = client.view(epoch, which=1)
        step = BatchStep(per_batch_step, first, second, client.known_labels, threshold=threshold)
        labels = torch.full_like(client.known_labels, -1)
        for batch, pseudo_labels in client.steps(step, epoch):
            labels[batch] = pseudo_labels
        client.report(labels)
        kept.append(with_true_labels(client, labels) >= 0)
    return torch.stack(kept).any(0).sum()


class PseudoLabel(SemiSupervised):
    """Train on plain pseudo labels, and weight the clients by the images that they kept."""

    label = "Pseudo labels"
    shown_outputs = ("pseudo labels", "relabelling")
    home = "labelled-clients"
    unsuited: ClassVar = {}
    extendable = True
    settings: PseudoLabelSettings = PseudoLabelSettings()

    def train_unlabelled(self, server: Server, client: Client) -> float:
        threshold = self.settings.threshold
        labelling = self.settings.labelling
        if labelling == "per-batch":
            return int(train_per_batch(client, threshold))
        return int(train_fixed(client, threshold, relabel=labelling == "per-epoch"))
