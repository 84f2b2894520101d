"""Pseudo labels above one threshold, made at different times: the strategies of Figure 3."""

from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from fedrepro.engine.client import Client
from fedrepro.engine.server import Server
from fedrepro.semisupervised.base import SemiSupervised, with_true_labels
from fedrepro.settings import Settings


class ThresholdSettings(Settings):
    threshold: float = Field(0.9, ge=0, le=1)
    """An image is kept if its likeliest class is more probable than this."""


class PseudoLabelSettings(ThresholdSettings):
    labelling: Literal["fixed", "per-epoch", "per-batch"] = "fixed"
    """When labels are made: once a round, before each epoch, or before each step."""


def confident_labels(probabilities: Tensor, threshold: float) -> Tensor:
    confidence, labels = probabilities.max(1)
    return torch.where(confidence > threshold, labels, -1)


def train_fixed(client: Client, threshold: float, relabel: bool = False) -> int:
    """Label one view of each image, and train on the same views. Returns the images kept."""
    kept = []
    for epoch in client.epochs:
        if epoch == 0 or relabel:
            view = client.view(epoch)
            labels = with_true_labels(client, confident_labels(client.predict(view), threshold))
            client.report(labels)
            kept.append(labels >= 0)
        client.train_epoch(epoch, labels, view)
    return int(torch.stack(kept).any(0).sum())


def train_per_batch(client: Client, threshold: float) -> int:
    """The local model labels one view of a batch, and trains on another. Returns the same."""
    kept = []
    for epoch in client.epochs:
        first, second = client.view(epoch), client.view(epoch, 1)
        labels = torch.full_like(first.rows, -1)
        for batch in client.batches(epoch):
            labels[batch] = confident_labels(client.predict(first[batch]), threshold)
            client.step_on(second[batch], with_true_labels(client, labels)[batch])
        client.report(labels)
        kept.append(with_true_labels(client, labels) >= 0)
    return int(torch.stack(kept).any(0).sum())


class PseudoLabel(SemiSupervised):
    """Nothing but pseudo labels, with clients weighted by the images that they kept."""

    label = "Pseudo labels"
    home = "labelled-clients"
    unsuited: ClassVar = {}
    extendable = True
    settings: PseudoLabelSettings = PseudoLabelSettings()

    def train_unlabelled(self, server: Server, client: Client) -> float:
        threshold, labelling = self.settings.threshold, self.settings.labelling
        if labelling == "per-batch":
            return train_per_batch(client, threshold)
        return train_fixed(client, threshold, relabel=labelling == "per-epoch")
