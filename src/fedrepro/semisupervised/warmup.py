"""In the supervised warm-up (eq. 2, 3), only labelled clients train."""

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
    """Train on the labels alone. A lone client's rounds are single epochs, to test and save."""

    label = "Supervised warm-up"
    phase = "warmup"
    ignores_unlabelled = True
    settings: ConnectionSettings = ConnectionSettings()

    def adapt(self, training: Training) -> Training:
        return training.using(WARMUP)

    def round_work(self, federation: Federation) -> Work:
        """Estimate the work of one epoch, as the warm-up's length is counted in those."""
        if federation.scattered_labels:
            return Work(turns=1, trained=federation.scattered_labels)
        turn = Work(turns=1, trained=federation.labelled_client_images)
        return federation.labelled_clients * turn

    def schedule(self, server: Server) -> list[int]:
        """Return the epochs that are done after each round. The last round may be shorter."""
        epochs = 1 if len(server.with_labels) == 1 else server.training.warmup_round_epochs
        return [*range(0, server.training.warmup_epochs, epochs), server.training.warmup_epochs]

    def start(self, server: Server) -> None:
        self.anchor: Weights | None = None

    def round(self, server: Server, cohort: Cohort) -> Weights:
        settings = self.settings
        schedule = self.schedule(server)
        epochs = schedule[server.round] - schedule[server.round - 1]
        local_connection = settings if epochs > 1 else UNCONNECTED
        models = []
        sizes = []
        for id in server.with_labels:
            client = server.client(id)
            client.epochs = range(epochs)
            train_connected(client, local_connection)
            models.append(client.weights())
            sizes.append(server.importance(id))
        weights = average(models, sizes)
        if settings.local_connection:
            weights, self.anchor = connect(
                server.round, weights, self.anchor, settings.local_alpha, settings.connect_every
            )
        return weights


def warmup_with(settings: ConnectionSettings) -> Warmup:
    """Return a warm-up. All methods without the connection share one, whatever their α₁."""
    used = settings if settings.local_connection else UNCONNECTED
    return Warmup.create(used.model_dump(include=set(ConnectionSettings.model_fields)))
