"""A semi-supervised method: keep the most confident share of each predicted class."""

import torch
from pydantic import Field

from fedrepro import Client, SemiSupervised, Server, Settings


class TopShareSettings(Settings):
    share: float = Field(0.5, gt=0, le=1)
    """The share of each predicted class that is kept."""


class TopShare(SemiSupervised):
    label = "Top share"
    settings = TopShareSettings()

    def train_unlabelled(self, server: Server, client: Client) -> float:
        view = client.view(epoch=0)
        confidence, predicted = client.predict(view).max(1)
        labels = torch.full_like(predicted, -1)
        for label in predicted.unique():
            members = predicted == label
            bar = confidence[members].quantile(1 - self.settings.share)
            labels[members & (confidence >= bar)] = label
        client.report(labels)
        for epoch in client.epochs:
            client.train_epoch(epoch, labels, view)
        return int((labels >= 0).sum())
