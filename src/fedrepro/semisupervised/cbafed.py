"""CBAFed (Li, Li and Wang, CVPR 2023): class-balanced adaptive pseudo labels."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat

from fedrepro.engine.algorithm import Cohort, Method
from fedrepro.engine.transfer import sent_to
from fedrepro.engine.weights import Weights
from fedrepro.semisupervised.base import SemiSupervised, with_true_labels
from fedrepro.semisupervised.connection import (
    UNCONNECTED,
    ConnectionSettings,
    connect,
    train_connected,
)
from fedrepro.semisupervised.thresholds import class_thresholds, pseudo_labels, tail_classes
from fedrepro.semisupervised.warmup import warmup_with
from fedrepro.settings import Added

if TYPE_CHECKING:
    from fedrepro.engine.client import Client
    from fedrepro.engine.server import Server


class CbaFedSettings(ConnectionSettings):
    warmup_connection: Annotated[bool, Added(as_before=True)] = True
    """Off: start from the plain warm-up, as the rivals do, and connect only in the rounds."""
    server_connection: bool = True
    """Use the residual connection on the server."""
    server_alpha: float = Field(0.5, ge=0, le=1)
    """α₂, the anchor's weight on the server."""
    balanced_thresholds: bool = True
    """Give each class its own threshold."""
    base_threshold: float = Field(0.84, ge=0, le=1)
    """τ, which the class-balanced thresholds are built on."""
    max_threshold: float = Field(0.95, ge=0, le=1)
    """τ_h, their cap."""
    fixed_threshold: float = Field(0.9, ge=0, le=1)
    """Every class's threshold when `balanced_thresholds` is off."""
    tail_classes: bool = True
    """Keep an unconfident image under its runner-up class, if that class is rare."""
    tail_cutoff: NonNegativeFloat = 0.03
    """A class is rare if its scaled share p̃ is below this: the paper's β / C."""
    labelled_weight: PositiveFloat = 1
    """Multiplies a labelled client's weight in the average."""
    strong_view: Annotated[bool, Added(as_before=False)] = False
    """Train on strong views alone of the pseudo-labelled images. That costs accuracy: clean images
    become unfamiliar to the model, and its mistakes on them are the next round's labels."""


class CbaFed(SemiSupervised):
    """Train on fixed pseudo labels, with thresholds that follow last round's classes."""

    label = "CBAFed"
    colour = "#D55E00"
    shown_outputs = ("pseudo labels", "class thresholds")
    pools_class_counts = True
    home = "labelled-clients"
    unsuited: ClassVar = {}
    extendable = True
    settings: CbaFedSettings = CbaFedSettings()
    latest: Mapping[int, NDArray[np.int64]] = MappingProxyType({})
    """`latest` counts the images of each class that each client last trained on."""

    @property
    def trains_on_strong_views(self) -> bool:
        return self.settings.strong_view

    def warmup(self) -> Method:
        connection = self.settings if self.settings.warmup_connection else UNCONNECTED
        return warmup_with(connection)

    def unused_settings(self) -> dict[str, str]:
        settings = self.settings
        unused = settings.unused(on_server=settings.server_connection)
        if not settings.local_connection:
            unused["warmup_connection"] = "`local_connection` is off"
        if not settings.server_connection:
            unused["server_alpha"] = "`server_connection` is off"
        if not settings.tail_classes:
            unused["tail_cutoff"] = "`tail_classes` is off"
        if settings.balanced_thresholds:
            unused["fixed_threshold"] = "`balanced_thresholds` is on"
        else:
            unused["base_threshold"] = "`balanced_thresholds` is off"
            unused["max_threshold"] = "`balanced_thresholds` is off"
        if self.scenario == "every-client":
            unused["labelled_weight"] = "every client has some labels"
        return super().unused_settings() | unused

    def mixing_period(self) -> int | None:
        return self.settings.connect_every if self.settings.server_connection else None

    def start(self, server: Server) -> None:
        self.anchor = server.weights
        self.latest = {id: server.class_counts(id) for id in server.with_labels}
        self.counts = self.latest_counts()

    def latest_counts(self) -> NDArray[np.int64]:
        """Return σ over all clients, as a cohort's would make the classes it lacks look rare."""
        return np.asarray(np.sum(list(self.latest.values()), 0))

    def current_thresholds(self) -> NDArray[np.float64]:
        """Return the confidence that a pseudo label of each class needs in this round."""
        settings = self.settings
        if settings.balanced_thresholds:
            return class_thresholds(self.counts, settings.base_threshold, settings.max_threshold)
        return np.full(len(self.counts), settings.fixed_threshold)

    def round(self, server: Server, cohort: Cohort) -> Weights:
        settings = self.settings
        self.thresholds = self.current_thresholds()
        self.tail = tail_classes(self.counts, settings.tail_cutoff) & settings.tail_classes
        server.log("thresholds", self.thresholds.astype(np.float32))
        weights = super().round(server, cohort)  # eq. 20, 21
        self.counts = self.latest_counts()
        return weights

    def conclude(self, server: Server, weights: Weights) -> Weights:
        settings = self.settings
        if settings.server_connection:
            weights, self.anchor = connect(
                server.round, weights, self.anchor, settings.server_alpha, settings.connect_every
            )
        return weights

    def train_labelled(self, server: Server, client: Client) -> float:
        train_connected(client, self.settings)
        self.latest = {**self.latest, client.id: server.class_counts(client.id)}
        return client.size * self.settings.labelled_weight

    def train_unlabelled(self, server: Server, client: Client) -> float:
        view = client.view(0)
        probabilities = client.predict(view)
        on_host = probabilities.cpu().numpy()
        chosen = pseudo_labels(on_host, self.thresholds, self.tail)
        is_runner_up = (chosen >= 0) & (chosen != on_host.argmax(1))
        is_unlabelled = (client.known_labels < 0).cpu().numpy()
        server.count("tail_images", int((is_runner_up & is_unlabelled).sum()))
        labels = with_true_labels(client, sent_to(probabilities.device, chosen))
        client.report(labels)
        kept = labels[labels >= 0].cpu().numpy()  # now, so as not to wait for a GPU's training
        self.latest = {**self.latest, client.id: np.bincount(kept, minlength=server.classes)}
        for epoch in client.epochs:
            if self.settings.strong_view:
                view = client.strong_view(epoch)
            client.train_epoch(epoch, labels, view)
        return len(kept)
