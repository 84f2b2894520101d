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
    """Return size × the root of a moving mean of the batches' squared losses, or 0 with none."""
    batch_means = [float(np.mean(batch**2)) for batch in losses]
    if not batch_means:
        return 0.0
    moving_mean = batch_means[0]
    for batch_mean in batch_means[1:]:
        moving_mean = 0.8 * moving_mean + 0.2 * batch_mean
    return float(size * np.sqrt(moving_mean))


def exploited_count(round: int, count: int, explored: int, unexplored: int, decay: float) -> int:
    """Return how many of a cohort of `count` are to be clients that have trained before."""
    exploration = max(0.9 * decay ** (round - 1), 0.2)  # ε
    return min(explored, max(whole_part(1 - exploration, count), count - unexplored))


def scores(utilities: Array, last_rounds: NDArray[np.int64], round: int, clip: float) -> Array:
    """Return each explored client's scaled utility, plus a bonus for having trained long ago."""
    explored = last_rounds > 0
    low = 0.999 * utilities.min()
    cap = np.sort(utilities)[whole_part(clip, len(utilities))]
    scaled = (np.minimum(utilities[explored], cap) - low) / max(utilities.max() - low, 1e-4)
    bonus = np.sqrt(0.1 * np.log(round) / last_rounds[explored])
    return np.asarray(scaled + bonus)


def shortlist(scored: Array, count: int, cutoff: float) -> NDArray[np.intp]:
    """Return the positions whose score is near the best that a top `count` would leave out."""
    best_left_out = np.sort(scored)[-count - 1] if count < len(scored) else 0
    return np.flatnonzero(scored >= cutoff * best_left_out)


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
        rng = server.rng()
        exploited = self.draw_explored(server.round, count, rng)
        newcomers = self.draw_unexplored(server.sizes, count - len(exploited), rng)
        return np.concatenate([exploited, newcomers])

    def draw_explored(self, round: int, count: int, rng: np.random.Generator) -> Cohort:
        """Draw, by score, the part of a cohort of `count` that has trained before."""
        settings = self.settings
        explored = np.flatnonzero(self.last_rounds)
        unexplored = len(self.last_rounds) - len(explored)
        wanted = exploited_count(round, count, len(explored), unexplored, settings.decay)
        scored = scores(self.utilities, self.last_rounds, round, settings.clip)
        candidates = shortlist(scored, wanted, settings.cutoff)
        drawn = softmax_sample(np.log(scored[candidates]), wanted, rng)
        return explored[candidates[drawn]]

    def draw_unexplored(
        self, sizes: NDArray[np.int64], count: int, rng: np.random.Generator
    ) -> Cohort:
        """Draw `count` clients by size, from the largest of those that have never trained."""
        unexplored = rng.permutation(np.flatnonzero(self.last_rounds == 0))
        largest_first = unexplored[np.argsort(-sizes[unexplored], kind="stable")]
        candidates = largest_first[: 5 * count]
        return candidates[softmax_sample(np.log(sizes[candidates]), count, rng)]

    def observe(self, server: Server, cohort: Cohort) -> None:
        for id, feedback in server.feedback().items():
            self.utilities[id] = utility(server.sizes[id], feedback.losses())
        self.last_rounds[cohort] = server.round
