"""FedProx (Li et al., MLSys 2020)."""

from pydantic import NonNegativeFloat

from fedrepro.engine.affine import AffineOptimiser
from fedrepro.settings import Settings


class FedProxSettings(Settings):
    mu: NonNegativeFloat = 0.01
    """μ, the weight of the proximal term."""


class FedProx(AffineOptimiser):
    """Add (μ/2)‖y − x‖² to a client's loss, which keeps its model y near the global one, x."""

    label = "FedProx"
    extendable = True
    settings: FedProxSettings = FedProxSettings()

    @property
    def slope(self) -> float:
        """The term's gradient is μ(y − x)."""
        return self.settings.mu
