"""The supervised warm-up (eq. 2, 3), in which only labelled clients train."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fedrepro.engine.algorithm import Cohort, Method
from fedrepro.engine.training import WARMUP, Training
from fedrepro.engine.weights import Weights, average
from fedrepro.engine.work import Federation, Work
from fedrepro.semisupervised.connection import (
    UNCONNECTED,
    ConnectionSettings,
    connect,
    train_connected,
)

if TYPE_CHECKING:
    from fedrepro.engine.server import Server


class Warmup(Method):
    """One labelled client's long round is run an epoch at a time, to be tested and saved."""

    label = "Supervised warm-up"
    phase = "warmup"
    ignores_unlabelled = True
    settings: ConnectionSettings = ConnectionSettings()

    def adapt(self, training: Training) -> Training:
        return training.using(WARMUP)

    def round_work(self, federation: Federation) -> Work:
        """Its length is counted in epochs, so this is the work of one."""
        if federation.scattered_labels:
            return Work(turns=1, trained=federation.scattered_labels)
        return federation.labelled_clients * Work(1, federation.labelled_client_images)

    def schedule(self, server: Server) -> list[int]:
        """The last round is as short as it must be."""
        epochs = 1 if len(server.with_labels) == 1 else server.training.warmup_round_epochs
        return [*range(0, server.training.warmup_epochs, epochs), server.training.warmup_epochs]

    def start(self, server: Server) -> None:
        self.anchor: Weights | None = None

    def round(self, server: Server, cohort: Cohort) -> Weights:
        settings, models, sizes = self.settings, [], []
        start, end = self.schedule(server)[server.round - 1 : server.round + 1]
        for id in server.with_labels:
            client = server.client(id)
            client.epochs = range(end - start)
            train_connected(client, settings if len(client.epochs) > 1 else UNCONNECTED)
            models.append(client.weights())
            sizes.append(server.importance(id))
        weights = average(models, sizes)
        if settings.local_connection:
            weights, self.anchor = connect(
                server.round, weights, self.anchor, settings.local_alpha, settings.connect_every
            )
        return weights


def warmup_with(settings: ConnectionSettings) -> Warmup:
    """All methods without the connection share one warm-up, whatever their α₁."""
    used = settings if settings.local_connection else UNCONNECTED
    return Warmup.create(used.model_dump(include=set(ConnectionSettings.model_fields)))
