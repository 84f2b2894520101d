"""FedCor (Tang et al., CVPR 2022): choose clients by the correlation of their loss changes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeInt, PositiveInt

from fedrepro.engine.algorithm import Cohort, Selector
from fedrepro.engine.work import Federation, Work
from fedrepro.selection import gp
from fedrepro.selection.uniform import uniform_cohort
from fedrepro.settings import Added, Settings

if TYPE_CHECKING:
    from fedrepro.engine.server import Server

ADAM_STEP_SECONDS = 7e-5

Sample = tuple[int, gp.Array]
"""A sample is a round and every client's loss change Δl in it. Checkpoints hold it as a tuple."""


class WarmupSettings(Settings):
    warmup_rounds: int = Field(15, ge=1, le=10_000)
    """The first rounds, which select uniformly and collect every client's loss change."""
    warmup_fit: Literal["each-round", "once"] = "each-round"
    """Whether the warm-up fits after each of its rounds, or only after the last."""
    warmup_steps: int = Field(150, ge=1, le=100_000)
    """Adam steps in a fit of the warm-up."""
    warmup_history: NonNegativeInt | None = 10
    """How many earlier samples join the latest in such a fit. Null: all."""
    discount: float = Field(0.8, gt=0, le=1)
    """θ: a sample's weight is θ to the power of its age in rounds."""
    max_age: PositiveInt | None = None
    """Samples this many rounds old are dropped. Null: no limit."""
    centre: bool = False
    """Subtract the samples' weighted mean before fitting."""
    dimensions: int = Field(15, ge=1, le=1000)
    """d, the length of a client's embedding."""
    noise: float = Field(0.01, ge=1e-6, le=1e6)
    """σ, the standard deviation that the embeddings leave unexplained."""
    fit_lr: float = Field(0.01, gt=0, le=1000)
    """Adam's learning rate."""


class FedCorSettings(WarmupSettings):
    anneal: float = Field(0.95, gt=0, le=1)
    """β: a client's score shrinks by this factor for each selection since the last fit."""
    refit_every: PositiveInt | Literal["never"] = 10
    """Δt, the rounds between fits after the warm-up."""
    refit_steps: int = Field(100, ge=1, le=100_000)
    """Adam steps in such a fit."""
    history: NonNegativeInt | None = 1
    """M: how many earlier rounds' samples join the latest in such a fit. Null: all."""
    probes: Annotated[int, Added(as_before=1)] = Field(1, ge=1, le=1000)
    """S: how many cohorts are tried for such a fit. Each gives one sample."""


def fitting_work(steps: int) -> Work:
    return Work(python_seconds=steps * ADAM_STEP_SECONDS)


class FedCor(Selector):
    """Greedily take the clients that a Gaussian process expects to lower the global loss most."""

    label = "FedCor"
    colour = "#D55E00"
    shown_outputs = ("embeddings",)
    runs_trials = True
    extendable = True
    settings: FedCorSettings = FedCorSettings()

    def unused_settings(self) -> dict[str, str]:
        if self.settings.refit_every != "never":
            return {}
        return dict.fromkeys(["refit_steps", "history", "probes"], "it never refits")

    def selection_work(self, federation: Federation, round: Work) -> Work:
        settings = self.settings
        rounds = federation.training.rounds
        losses = federation.loss_reports(federation.clients)
        early = min(settings.warmup_rounds, rounds)
        warmup = early * (losses + fitting_work(settings.warmup_steps))
        if settings.refit_every == "never":
            return warmup
        refit = losses + settings.probes * (losses + round) + fitting_work(settings.refit_steps)
        return warmup + (rounds - early) / settings.refit_every * refit

    def shared_start(self) -> tuple[int, Settings]:
        """Return the warm-up's rounds, and these settings with defaults for all that act later."""
        shared = self.settings.model_dump(include=set(WarmupSettings.model_fields))
        return self.settings.warmup_rounds, FedCorSettings(**shared)

    def start(self, server: Server) -> None:
        rng = server.rng("embeddings")
        self.embeddings = gp.initial_embeddings(self.settings.dimensions, server.clients, rng)
        self.times_selected = np.zeros(server.clients, np.int64)  # τ
        self.samples: list[Sample] = []  # oldest first
        self.losses = server.client_losses()

    def select(self, server: Server, count: int) -> Cohort:
        if server.round <= self.settings.warmup_rounds:
            return uniform_cohort(server, count)
        penalties = self.settings.anneal**self.times_selected
        noise = self.settings.noise
        return gp.select_clients(self.embeddings, server.shares, count, penalties, noise)

    def observe(self, server: Server, cohort: Cohort) -> None:
        settings = self.settings
        if server.round <= settings.warmup_rounds:
            self.observe_warmup_round(server)
        elif settings.refit_every != "never" and server.round % settings.refit_every == 0:
            self.probe_and_refit(server, len(cohort))
        else:
            self.times_selected[cohort] += 1

    def observe_warmup_round(self, server: Server) -> None:
        """Take the round's own loss changes as a sample, and fit the embeddings if that is due."""
        settings = self.settings
        losses = server.client_losses()
        self.samples.append((server.round, losses - self.losses))
        self.losses = losses
        if settings.warmup_fit == "each-round" or server.round == settings.warmup_rounds:
            samples = self.recent_samples(server.round, settings.warmup_history)
            self.fit(samples, settings.warmup_steps)

    def probe_and_refit(self, server: Server, count: int) -> None:
        """Take new samples from probes of `count` clients, and fit the embeddings again."""
        for changes in probe(server, count, self.settings.probes):
            self.samples.append((server.round, changes))
        self.samples = self.recent_samples(server.round, self.settings.history)
        self.fit(self.samples, self.settings.refit_steps)

    def recent_samples(self, now: int, history: int | None) -> list[Sample]:
        """Return the samples of the last sampled round and `history` more, unless too old."""
        rounds = sorted({round for round, _ in self.samples})
        if history is not None:
            rounds = rounds[-(history + 1) :]
        max_age = self.settings.max_age or np.inf
        kept_rounds = {round for round in rounds if now - round < max_age}
        return [(round, changes) for round, changes in self.samples if round in kept_rounds]

    def fit(self, samples: list[Sample], steps: int) -> None:
        """Fit the embeddings to these samples, and begin the annealing anew."""
        settings = self.settings
        rounds = np.array([round for round, _ in samples])
        changes = np.array([loss_changes for _, loss_changes in samples])
        weights = settings.discount ** (rounds[-1] - rounds)
        if settings.centre:
            changes -= np.average(changes, 0, weights)
        self.embeddings = gp.fit_embeddings(
            self.embeddings, changes, weights, steps, settings.noise, settings.fit_lr
        )
        self.times_selected[:] = 0

    def details(self, server: Server) -> dict[str, ArrayLike]:
        return {"embeddings": self.embeddings.astype(np.float32)}


def probe(server: Server, count: int, cohorts: int) -> list[gp.Array]:
    """Return every client's loss change in a trial, for each of some uniform cohorts."""
    rng = server.rng("probe")
    before = server.client_losses()
    changes = []
    for _ in range(cohorts):
        cohort = rng.choice(server.clients, count, replace=False)
        after = server.client_losses(weights=server.trial(cohort))
        changes.append(after - before)
    return changes


class FedCor2023(FedCor):
    """FedCor's revision of 2023 has centred samples, a long history and one first fit."""

    label = "FedCor (2023)"
    colour = "#E69F00"
    extendable = True
    settings = FedCorSettings(
        centre=True,
        warmup_fit="once",
        warmup_steps=1000,
        warmup_history=None,
        history=None,
        max_age=100,
        discount=0.95,
    )
