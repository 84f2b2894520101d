"""FedProx (Li et al., MLSys 2020)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat

from fedrepro.engine.algorithm import Optimiser, Step
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from fedrepro.engine.weights import Weights


class FedProxSettings(Settings):
    mu: NonNegativeFloat = 0.01
    """μ, the weight of the proximal term."""


class FedProx(Optimiser):
    """Add (μ/2)‖y − x‖² to a client's loss, which keeps its model y near the global one, x."""

    label = "FedProx"
    extendable = is_linear = True
    settings: FedProxSettings = FedProxSettings()

    def correction(self, step: Step) -> Weights:
        y, x = step.local, step.received
        return {name: (y[name] - x[name]).mul_(self.settings.mu) for name in step.gradients}
