"""FlexMatch's thresholds (Zhang et al., NeurIPS 2021), as CBAFed's paper gives them."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from fedrepro.engine.algorithm import Cohort
from fedrepro.engine.weights import Weights
from fedrepro.semisupervised.base import SemiSupervised, with_true_labels
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

    from fedrepro.engine.client import Client
    from fedrepro.engine.server import Server


class FlexMatchSettings(Settings):
    threshold: float = Field(0.95, ge=0, le=1)
    """τ, the threshold of the class that a client is most often confident of."""


def flexible_thresholds(probabilities: Tensor, threshold: float) -> Tensor:
    """T(c) = β(c) · τ, where β(c) is c's count of confident images over the largest such count."""
    import torch

    confidence, labels = probabilities.max(1, keepdim=True)
    classes = torch.arange(probabilities.shape[1], device=labels.device)
    counts = ((labels == classes) & (confidence >= threshold)).sum(0)
    return threshold * torch.where(counts.any(), counts / counts.max(), 1)


def flexible_labels(probabilities: Tensor, thresholds: Tensor) -> Tensor:
    """Return each image's likeliest class if that reaches its own threshold, or else -1."""
    confidence, labels = probabilities.max(1)
    return labels.where(confidence >= thresholds[labels], -1)


class FlexMatch(SemiSupervised):
    """Train on fixed pseudo labels of weak views, with each client's own thresholds."""

    label = "FlexMatch thresholds"
    colour = "#8C510A"
    shown_outputs = ("pseudo labels", "client thresholds")
    extendable = True
    home = "labelled-clients"
    unsuited: ClassVar = {}
    settings: FlexMatchSettings = FlexMatchSettings()

    def round(self, server: Server, cohort: Cohort) -> Weights:
        import torch

        self.thresholds: dict[int, Tensor] = {}
        weights = super().round(server, cohort)
        if self.thresholds:  # as the pseudo labels are logged only in such a round
            by_client = torch.stack([self.thresholds[id] for id in sorted(self.thresholds)])
            server.log("thresholds", np.array(by_client.mean(0).tolist()))
        return weights

    def train_unlabelled(self, server: Server, client: Client) -> float:
        view = client.view(0)
        probabilities = client.predict(view)
        thresholds = flexible_thresholds(probabilities, self.settings.threshold)
        self.thresholds[client.id] = thresholds
        labels = with_true_labels(client, flexible_labels(probabilities, thresholds))
        client.report(labels)
        kept = int((labels >= 0).sum())
        for epoch in client.epochs:
            client.train_epoch(epoch, labels, view)
        return kept
