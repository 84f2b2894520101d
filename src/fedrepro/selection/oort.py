"""Oort (Lai et al., OSDI 2021), as its authors' release has it, but with no device speeds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedrepro.engine.algorithm import Cohort, Selector
from fedrepro.selection.afl import softmax_sample, whole_part
from fedrepro.selection.uniform import uniform_cohort
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from fedrepro.engine.server import Server

Array = NDArray[np.float64]


class OortSettings(Settings):
    decay: float = Field(0.95, ge=0, le=1)
    """The factor by which the explored share of a cohort falls each round, from 0.9 to 0.2."""
    clip: float = Field(0.98, gt=0, lt=1)
    """Utilities are capped at this quantile."""
    cutoff: float = Field(0.7, ge=0, le=1)
    """A client needs this fraction of the score of the best one that a ranking would leave out."""


def utility(size: int, losses: Sequence[Array]) -> float:
    """Size × the root of a moving mean of the squared losses. With no batch it is 0."""
    means = [float(np.mean(batch**2)) for batch in losses] or [0]
    mean = means[0]
    for each in means[1:]:
        mean = 0.8 * mean + 0.2 * each
    return float(size * np.sqrt(mean))


def exploited_count(round: int, count: int, explored: int, unexplored: int, decay: float) -> int:
    exploration = max(0.9 * decay ** (round - 1), 0.2)  # ε
    return min(explored, max(whole_part(1 - exploration, count), count - unexplored))


def scores(utilities: Array, last_rounds: NDArray[np.int64], round: int, clip: float) -> Array:
    """Of the explored clients: the scaled utility, and a bonus for having trained long ago."""
    explored, low = last_rounds > 0, 0.999 * utilities.min()
    cap = np.sort(utilities)[whole_part(clip, len(utilities))]
    scaled = (np.minimum(utilities[explored], cap) - low) / max(utilities.max() - low, 1e-4)
    return np.asarray(scaled + np.sqrt(0.1 * np.log(round) / last_rounds[explored]))


def shortlist(scored: Array, count: int, cutoff: float) -> NDArray[np.intp]:
    least = cutoff * np.sort(scored)[-count - 1] if count < len(scored) else 0
    return np.flatnonzero(scored >= least)


class Oort(Selector):
    """Mostly take clients whose training loss was high, and explore some that never trained."""

    label = "Oort (statistical)"
    colour = "#8C510A"
    asks_for_losses = False  # training has computed those that it uses
    extendable = True
    settings: OortSettings = OortSettings()

    def start(self, server: Server) -> None:
        self.utilities = server.sizes.astype(np.float64)  # U
        self.last_rounds = np.zeros(server.clients, np.int64)  # L

    def select(self, server: Server, count: int) -> Cohort:
        if server.round == 1:
            return uniform_cohort(server, count)
        rng, settings, sizes = server.rng(), self.settings, server.sizes
        old, new = np.flatnonzero(self.last_rounds), np.flatnonzero(self.last_rounds == 0)
        exploit = exploited_count(server.round, count, len(old), len(new), settings.decay)
        scored = scores(self.utilities, self.last_rounds, server.round, settings.clip)
        kept = shortlist(scored, exploit, settings.cutoff)
        exploited = old[kept[softmax_sample(np.log(scored[kept]), exploit, rng)]]
        new = rng.permutation(new)
        largest = new[np.argsort(-sizes[new], kind="stable")[: 5 * (count - exploit)]]
        explored = largest[softmax_sample(np.log(sizes[largest]), count - exploit, rng)]
        return np.concatenate([exploited, explored])

    def observe(self, server: Server, cohort: Cohort) -> None:
        for id, feedback in server.feedback().items():
            self.utilities[id] = utility(server.sizes[id], feedback.losses())
        self.last_rounds[cohort] = server.round
