"""Fed-Consist (Yang et al., 2021), and the CBAFed paper's repair of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from fedrepro.engine.weights import Weights, average
from fedrepro.engine.work import Work
from fedrepro.semisupervised.base import TWO_KINDS, SemiSupervised, Update, raised_shares
from fedrepro.semisupervised.pseudo_label import ThresholdSettings, train_fixed, train_per_batch

if TYPE_CHECKING:
    from fedrepro.engine.client import Client
    from fedrepro.engine.server import Server


class FedConsistSettings(ThresholdSettings):
    labelled_share: float = Field(0.5, gt=0, lt=1)
    """The labelled clients' joint weight in the average."""


class FedConsist(SemiSupervised):
    """Make pseudo labels for each batch, and raise the labelled clients' weight."""

    label = "Fed-Consist"
    colour = "#56B4E9"
    shown_outputs = ("pseudo labels",)
    home = "labelled-clients"
    unsuited: ClassVar = {"every-client": TWO_KINDS}
    extendable = True
    settings: FedConsistSettings = FedConsistSettings()

    def unlabelled_work(self, images: float) -> Work:
        """Count a step on every image, at 1.25 times the cost of a plain one."""
        return Work(trained=1.25 * images, predicted=images)

    def train_unlabelled(self, server: Server, client: Client) -> float:
        train_per_batch(client, self.settings.threshold)
        return client.size

    def aggregate(self, server: Server, updates: Sequence[Update]) -> Weights:
        shares = raised_shares(updates, self.settings.labelled_share)
        return average([update.weights for update in updates], shares)


class FedConsistFixed(SemiSupervised):
    """Train on fixed pseudo labels, and weight the clients by size."""

    label = "Fed-Consist+"
    colour = "#0072B2"
    shown_outputs = ("pseudo labels",)
    home = "labelled-clients"
    unsuited: ClassVar = {}
    extendable = True
    settings: ThresholdSettings = ThresholdSettings()

    def train_unlabelled(self, server: Server, client: Client) -> float:
        train_fixed(client, self.settings.threshold)
        return client.size
