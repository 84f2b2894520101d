"""A selector with a setting and a memory of its own."""

import numpy as np

from fedrepro import Selector, Server, Settings


class StaleLossSettings(Settings):
    bonus: float = 0.05
    """What a client's score gains for each round that it has waited."""


class StaleLoss(Selector):
    """Take the clients with the highest loss, but do not keep anyone waiting for ever."""

    label = "Stale loss"
    settings = StaleLossSettings()

    def start(self, server: Server) -> None:
        self.last_chosen = np.zeros(server.clients)

    def select(self, server: Server, count: int) -> np.ndarray:
        waited = server.round - self.last_chosen
        cohort = np.argsort(server.client_losses() + self.settings.bonus * waited)[-count:]
        self.last_chosen[cohort] = server.round
        return cohort
