"""Samples the loss changes that FedCor assumes to be Gaussian."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from fedrepro.engine.weights import average
from fedrepro.engine.work import Federation, Work
from fedrepro.selection.uniform import Uniform, uniform_cohort
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from fedrepro.engine.server import Server


class GaussianCheckSettings(Settings):
    cohorts: int = Field(1000, ge=10, le=100_000)
    """How many random cohorts are tried on the last model."""


def first_component(samples: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each row's coordinate along the direction of most variance."""
    centred = samples - samples.mean(0)
    direction = np.linalg.svd(centred, full_matrices=False).Vh[0]
    largest_entry = direction[np.abs(direction).argmax()]  # its sign fixes the direction's
    return np.asarray(centred @ direction * np.sign(largest_entry))


class GaussianCheck(Uniform):
    """Select as FedCor's warm-up does, then measure the loss changes of many random cohorts."""

    label = "Gaussian check"
    compared_as = "check"
    shown_outputs = ("loss changes",)
    extendable = True
    why_only_fedavg = "it averages each cohort's models by itself"
    settings: GaussianCheckSettings = GaussianCheckSettings()

    def selection_work(self, federation: Federation, round: Work) -> Work:
        return self.settings.cohorts * (Work(turns=1) + federation.loss_reports(federation.clients))

    def details(self, server: Server) -> dict[str, ArrayLike]:
        trained = server.train(range(server.clients), discard=True)
        count = server.training.clients_per_round or server.clients
        before = server.client_losses()
        changes = []
        for trial in range(self.settings.cohorts):
            cohort = uniform_cohort(server, count, f"trial {trial}")
            sizes = server.sizes[cohort] if server.training.averaging == "by-size" else None
            model = average([trained[client] for client in cohort], sizes)
            changes.append(server.client_losses(weights=model) - before)
        return {"loss_change_component": first_component(np.array(changes)).astype(np.float32)}
