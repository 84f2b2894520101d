"""SAGE (Liu et al., CVPR 2025): FixMatch, with the global model correcting the local one."""

from __future__ import annotations

from math import log
from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat

from fedrepro.semisupervised.fixmatch import Consistency, ConsistencySettings, hard_targets

if TYPE_CHECKING:
    from torch import Tensor


class SageSettings(ConsistencySettings):
    sensitivity: NonNegativeFloat = round(log(2) / 0.05, 6)
    """κ. By default, the two models count equally where their confidences are 0.05 apart."""


def local_weight(local: Tensor, received: Tensor, sensitivity: float) -> Tensor:
    """λ = exp(−κ · |max p_l − max p_g|)."""
    return (-sensitivity * (local.amax(1, True) - received.amax(1, True)).abs()).exp()


class Sage(Consistency):
    """A confident local label is mixed with the global one. Otherwise the global one may stand."""

    label = "SAGE"
    colour = "#117733"
    extendable = True
    settings: SageSettings = SageSettings()

    def targets(self, local: Tensor, received: Tensor) -> Tensor:
        threshold = self.settings.threshold
        weight = local_weight(local, received, self.settings.sensitivity)
        mixed = weight * hard_targets(local, 0) + (1 - weight) * hard_targets(received, 0)
        is_confident = local.amax(1, True) >= threshold
        return mixed.where(is_confident, hard_targets(received, threshold))
