"""FedAdam and FedYogi (Reddi et al., ICLR 2021), which differ in one line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field, PositiveFloat

from fedrepro.engine.algorithm import Optimiser
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

    from fedrepro.engine.server import Server
    from fedrepro.engine.weights import Weights


class FedAdamSettings(Settings):
    server_lr: PositiveFloat = 0.01
    """η, the server's learning rate. The best one depends much on the task."""
    beta1: float = Field(0.9, ge=0, lt=1)
    """β₁, how slowly the first moment m changes."""
    beta2: float = Field(0.99, ge=0, le=1)
    """β₂, how slowly the second moment v changes."""
    tau: float = Field(0.001, ge=1e-15, le=1e15)
    """τ, which is added to √v. The smaller, the more the steps adapt."""


class FedAdam(Optimiser):
    """The server steps as Adam does, but corrects no bias."""

    label = "FedAdam"
    extendable = True
    settings: FedAdamSettings = FedAdamSettings()

    def start(self, server: Server) -> None:
        self.m: Weights = {}
        self.v: Weights = {}

    def second_moment(self, v: Tensor | float, squared: Tensor) -> Tensor:
        return (1 - self.settings.beta2) * squared + self.settings.beta2 * v

    def server_step(self, server: Server, update: Weights) -> Weights:
        beta1 = self.settings.beta1
        tau = self.settings.tau
        step = {}
        for name, delta in update.items():
            self.m[name] = (1 - beta1) * delta + beta1 * self.m.get(name, 0)
            self.v[name] = self.second_moment(self.v.get(name, tau**2), delta.square())
            step[name] = self.settings.server_lr * self.m[name] / (self.v[name].sqrt() + tau)
        return step


class FedYogi(FedAdam):
    """This is FedAdam, but v moves by a step that does not depend on its own size."""

    label = "FedYogi"
    extendable = True

    def second_moment(self, v: Tensor | float, squared: Tensor) -> Tensor:
        return (1 - self.settings.beta2) * squared * (squared - v).sign() + v
