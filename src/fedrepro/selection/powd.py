"""Power-of-choice (Cho, Wang and Joshi, 2020)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from pydantic import PositiveInt

from fedrepro.engine.algorithm import Cohort, Selector
from fedrepro.engine.work import Federation, Work
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from fedrepro.engine.server import Server


class PowDSettings(Settings):
    candidates: PositiveInt | None = None
    """d, how many clients report their loss. Null: twice the cohort."""


class PowD(Selector):
    """Draw candidates by size, and keep those with the highest loss."""

    label = "Pow-d"
    colour = "#0072B2"
    extendable = True
    settings: PowDSettings = PowDSettings()

    def check(self, clients: int, count: int) -> None:
        if not count <= (self.settings.candidates or count) <= clients:
            raise ValueError(
                f"candidates: {self.settings.candidates} must be from clients_per_round "
                f"({count}) to clients ({clients})."
            )

    def selection_work(self, federation: Federation, round: Work) -> Work:
        candidates = self.settings.candidates or 2 * federation.cohort
        return federation.training.rounds * federation.loss_reports(candidates)

    def select(self, server: Server, count: int) -> Cohort:
        drawn = self.settings.candidates or min(2 * count, server.clients)
        candidates = server.rng().choice(server.clients, drawn, replace=False, p=server.shares)
        highest_loss_first = np.argsort(-server.client_losses(candidates), kind="stable")
        return candidates[highest_loss_first[:count]]
