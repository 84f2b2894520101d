"""Active Federated Learning (Goetz et al., 2019)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat

from fedrepro.engine.algorithm import Cohort, Selector
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from fedrepro.engine.server import Server


class AflSettings(Settings):
    left_out: float = Field(0.75, ge=0, le=1)
    """The share of clients, lowest values first, that cannot be drawn by value."""
    sharpness: NonNegativeFloat = 0.01
    """A client is drawn with probability ∝ exp(sharpness × value)."""
    by_value: float = Field(0.9, ge=0, le=1)
    """The share of a cohort that is drawn by value. The rest is uniform."""


def whole_part(share: float, total: int) -> int:
    """Return ⌊share × total⌋, although 0.58 × 50 is just under 29 in floating point."""
    return int(round(share * total, 6))


def softmax_sample(scores: NDArray[np.float64], count: int, rng: np.random.Generator) -> Cohort:
    """Draw without replacement ∝ exp(score). Gumbel's trick needs no exp, so nothing overflows."""
    perturbed = scores + rng.gumbel(size=len(scores))
    return np.argsort(-perturbed)[:count]


class Afl(Selector):
    """Prefer clients whose value, √size × loss, was high when they last trained."""

    label = "AFL"
    colour = "#009E73"
    extendable = True
    settings: AflSettings = AflSettings()

    def unused_settings(self) -> dict[str, str]:
        if self.settings.by_value:
            return {}
        return dict.fromkeys(["left_out", "sharpness"], "`by_value` is 0")

    def start(self, server: Server) -> None:
        self.values = np.sqrt(server.sizes) * server.client_losses()

    def select(self, server: Server, count: int) -> Cohort:
        rng = server.rng()
        settings = self.settings
        ranking = np.argsort(self.values, kind="stable")
        eligible = ranking[whole_part(settings.left_out, server.clients) :]
        scores = settings.sharpness * self.values[eligible]
        by_value = eligible[softmax_sample(scores, whole_part(settings.by_value, count), rng)]
        others = np.setdiff1d(np.arange(server.clients), by_value)
        uniform = rng.choice(others, count - len(by_value), replace=False)
        cohort = np.concatenate([by_value, uniform])
        self.values[cohort] = np.sqrt(server.sizes[cohort]) * server.client_losses(cohort)
        return cohort
