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
        never = self.settings.refit_every == "never"
        names = ["refit_steps", "history", "probes"] if never else []
        return dict.fromkeys(names, "it never refits")

    def selection_work(self, federation: Federation, round: Work) -> Work:
        settings, rounds = self.settings, federation.training.rounds
        losses = federation.loss_reports(federation.clients)
        early = min(settings.warmup_rounds, rounds)
        warmup = early * (losses + fitting_work(settings.warmup_steps))
        if settings.refit_every == "never":
            return warmup
        refit = losses + settings.probes * (losses + round) + fitting_work(settings.refit_steps)
        return warmup + (rounds - early) / settings.refit_every * refit

    def shared_start(self) -> tuple[int, Settings]:
        shared = self.settings.model_dump(include=set(WarmupSettings.model_fields))
        return self.settings.warmup_rounds, FedCorSettings(**shared)

    def start(self, server: Server) -> None:
        rng = server.rng("embeddings")
        self.embeddings = gp.initial_embeddings(self.settings.dimensions, server.clients, rng)
        self.times_selected = np.zeros(server.clients, np.int64)  # τ
        self.samples: list[tuple[int, gp.Array]] = []  # (round, Δl), oldest first
        self.losses = server.client_losses()

    def select(self, server: Server, count: int) -> Cohort:
        if server.round <= self.settings.warmup_rounds:
            return uniform_cohort(server, count)
        penalties = self.settings.anneal**self.times_selected
        noise = self.settings.noise
        return gp.select_clients(self.embeddings, server.shares, count, penalties, noise)

    def observe(self, server: Server, cohort: Cohort) -> None:
        settings, round = self.settings, server.round
        if round <= settings.warmup_rounds:
            before, self.losses = self.losses, server.client_losses()
            self.samples.append((round, self.losses - before))
            if settings.warmup_fit == "each-round" or round == settings.warmup_rounds:
                self.fit(self.recent(round, settings.warmup_history), settings.warmup_steps)
        elif settings.refit_every != "never" and round % settings.refit_every == 0:
            self.samples += [(round, each) for each in probe(server, len(cohort), settings.probes)]
            self.samples = self.recent(round, settings.history)
            self.fit(self.samples, settings.refit_steps)
        else:
            self.times_selected[cohort] += 1

    def recent(self, now: int, history: int | None) -> list[tuple[int, gp.Array]]:
        rounds = sorted({round for round, _ in self.samples})
        first = 0 if history is None else rounds[-history - 1 :][0]
        latest = (each for each in self.samples if each[0] >= first)
        return [each for each in latest if now - each[0] < (self.settings.max_age or np.inf)]

    def fit(self, samples: list[tuple[int, gp.Array]], steps: int) -> None:
        settings = self.settings
        rounds, changes = map(np.array, zip(*samples, strict=True))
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
    """Every client's loss change if a uniform cohort trained now, for each of some cohorts."""
    rng, before = server.rng("probe"), server.client_losses()
    trials = (server.trial(rng.choice(server.clients, count, False)) for _ in range(cohorts))
    return [server.client_losses(weights=each) - before for each in trials]


class FedCor2023(FedCor):
    """FedCor as its authors revised it in 2023: centred samples, a long history, one first fit."""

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
