"""FedAvgM (Hsu, Qi and Brown, 2019)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field, PositiveFloat

from fedrepro.engine.algorithm import Optimiser
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from fedrepro.engine.server import Server
    from fedrepro.engine.weights import Weights


class FedAvgMSettings(Settings):
    server_lr: PositiveFloat = 1
    """η, the server's learning rate."""
    beta: float = Field(0.9, ge=0, lt=1)
    """β, the server's momentum."""
    nesterov: bool = False
    """Take Nesterov's step, as the paper does. The usual implementations do not."""


class FedAvgM(Optimiser):
    """The server applies the clients' average with momentum."""

    label = "FedAvgM"
    extendable = True
    is_linear = True
    settings: FedAvgMSettings = FedAvgMSettings()

    def unused_settings(self) -> dict[str, str]:
        return {} if self.settings.beta else {"nesterov": "`beta` is 0"}

    def start(self, server: Server) -> None:
        self.m: Weights = {}

    def server_step(self, server: Server, update: Weights) -> Weights:
        beta = self.settings.beta
        step = {}
        for name, delta in update.items():
            self.m[name] = delta + beta * self.m.get(name, 0)
            direction = delta + beta * self.m[name] if self.settings.nesterov else self.m[name]
            step[name] = self.settings.server_lr * direction
        return step
