"""Defines what all semi-supervised methods share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from fedrepro.data.labels import Scenario
from fedrepro.engine.algorithm import Cohort, Method
from fedrepro.engine.users_code import error_in
from fedrepro.engine.weights import Weights, average
from fedrepro.semisupervised.connection import UNCONNECTED
from fedrepro.semisupervised.warmup import warmup_with

if TYPE_CHECKING:
    from torch import Tensor

    from fedrepro.engine.client import Client
    from fedrepro.engine.server import Server

TWO_KINDS = "it needs two kinds of client, with labels and without"


@dataclass(frozen=True)
class Update:
    """An update is what a client sends back: its whole model, and its weight in the average."""

    client: int
    labelled: bool
    weights: Weights
    importance: float


class SemiSupervised(Method):
    """A method for few labels starts from the warm-up, and says how unlabelled clients train."""

    unsuited: ClassVar[Mapping[Scenario, str]] = {
        "every-client": "it would pass over each client's own labels. A class that reads "
        "`client.known_labels` says so with `unsuited = {}`"
    }

    def warmup(self) -> Method | None:
        return warmup_with(UNCONNECTED)

    def unused_settings(self) -> dict[str, str]:
        unused = {"averaging": "a semi-supervised method weights the clients in its own way"}
        if self.scenario == "every-client":
            unused["local_epochs"] = "the method trains each client as an unlabelled one"
        return unused

    def train_labelled(self, server: Server, client: Client) -> float:
        """Train `client.model`, and return its importance in the average."""
        for epoch in client.epochs:
            client.train_epoch(epoch)
        return client.size

    def train_unlabelled(self, server: Server, client: Client) -> float:
        """Train `client.model`, and return its importance in the average."""
        raise error_in(self, "needs a method train_unlabelled(server, client)")

    def aggregate(self, server: Server, updates: Sequence[Update]) -> Weights:
        """Return the next global model. By default it is the average by importance."""
        importance = [update.importance for update in updates]
        if not any(importance):
            return server.weights
        return average([update.weights for update in updates], importance)

    def round(self, server: Server, cohort: Cohort) -> Weights:
        updates = server.take_turns([*cohort, *server.itself], partial(self.update, server))
        return self.aggregate(server, updates)

    def update(self, server: Server, client: Client) -> Update:
        """Train one client by the hook for its kind, and return what it sends back."""
        train = self.train_labelled if client.labelled else self.train_unlabelled
        importance = train(server, client)
        if importance is None or not 0 <= float(importance) < np.inf:
            raise error_in(self, f"returned {importance} from {train.__name__}, not a number ≥ 0")
        # A selector's own weight takes the place of the size.
        importance = float(importance) * (server.weight_or_size(client.id) / client.size)
        return Update(client.id, client.labelled, client.weights(), importance)


def with_true_labels(client: Client, pseudo_labels: Tensor) -> Tensor:
    """Return the pseudo labels, with a true label in the place of each that the client knows."""
    known = client.known_labels
    return known.where(known >= 0, pseudo_labels)


def raised_shares(updates: Sequence[Update], labelled_share: float) -> NDArray[np.float64]:
    """Return shares of which labelled clients get `labelled_share`, each side by importance."""
    labelled = np.array([update.labelled for update in updates])
    shares = np.array([update.importance for update in updates])
    if shares[labelled].any() and shares[~labelled].any():
        shares[labelled] *= labelled_share / shares[labelled].sum()
        shares[~labelled] *= (1 - labelled_share) / shares[~labelled].sum()
    return np.asarray(shares / shares.sum())
