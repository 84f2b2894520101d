"""These supervised methods give the bounds that the semi-supervised ones are compared with."""

from __future__ import annotations

from functools import partial
from math import ceil
from typing import TYPE_CHECKING, Annotated

from pydantic import PositiveInt

from fedrepro.engine.algorithm import Cohort, Method
from fedrepro.engine.training import LABELLED, ROUNDS, WARMUP, Training
from fedrepro.engine.weights import Weights, average
from fedrepro.engine.work import Federation, Work
from fedrepro.semisupervised.connection import UNCONNECTED, ConnectionSettings, train_connected
from fedrepro.semisupervised.warmup import warmup_with
from fedrepro.settings import Added, Settings

if TYPE_CHECKING:
    from fedrepro.engine.client import Client
    from fedrepro.engine.server import Server


class UpperBoundSettings(Settings):
    warm_start: Annotated[bool, Added(as_before=False)] = False
    """Start from the plain supervised warm-up, and not from random weights."""


class UpperBound(Method):
    """Run FedAvg as if every client had labels, for one local epoch.

    Where every client has some labels, it has the study's `local_epochs`, as its rivals do.
    """

    label = "FedAvg upper bound"
    colour = "#000000"
    compared_as = "upper bound"
    extendable = True
    sees_all_labels = True
    settings: UpperBoundSettings = UpperBoundSettings()

    def warmup(self) -> Method | None:
        return warmup_with(UNCONNECTED) if self.settings.warm_start else None

    def adapt(self, training: Training) -> Training:
        groups = [ROUNDS]
        if self.scenario == "every-client":
            groups.append(LABELLED)
        if self.settings.warm_start:
            groups.append(WARMUP)
        return training.using(*groups)


class LowerBoundSettings(Settings):
    steps_per_round: Annotated[PositiveInt | None, Added(as_before=None)] = None
    """After the warm-up, go on with the labels alone for the study's rounds. Those who hold labels
    take about this many steps a round in all. Null: take no further step."""


def epochs_for(steps: int, sizes: list[int], batch_size: int) -> int:
    """Return the epochs in which holders of so many images take about `steps` steps in all."""
    steps_per_epoch = sum(ceil(size / batch_size) for size in sizes)
    return max(round(steps / steps_per_epoch), 1)


def train_for(epochs: int, client: Client) -> Weights:
    """Return a labelled client's model after so many epochs."""
    client.epochs = range(epochs)
    train_connected(client, UNCONNECTED)
    return client.weights()


class LowerBound(Method):
    """Train on the labels alone: the plain warm-up, and then `steps_per_round` if that is set.

    Without it, where every client has some labels, it is FedAvg on those from random weights.
    """

    label = "FedAvg lower bound"
    colour = "#888888"
    compared_as = "lower bound"
    extendable = True
    why_no_selector = "it is a fixed point of reference"
    is_semi_supervised = True
    ignores_unlabelled = True
    settings: LowerBoundSettings = LowerBoundSettings()

    def warmup(self) -> Method | None:
        if self.scenario == "every-client" and not self.settings.steps_per_round:
            return None
        return warmup_with(UNCONNECTED)

    def adapt(self, training: Training) -> Training:
        if self.settings.steps_per_round:
            return training.using(ROUNDS - {"averaging"}, WARMUP)
        if self.warmup():
            return without_rounds(training)
        return training.using(ROUNDS, LABELLED)

    def unused_settings(self) -> dict[str, str]:
        if not self.settings.steps_per_round:
            return {}
        reason = "the lower bound trains by its `steps_per_round`"
        return dict.fromkeys(["local_epochs", "averaging"], reason)

    def round_work(self, federation: Federation) -> Work:
        training = federation.training
        if self.settings.steps_per_round:
            return Work(turns=1, trained=self.settings.steps_per_round * training.batch_size)
        images = training.local_epochs * federation.scattered_labels / federation.clients
        return federation.cohort * Work(turns=1, trained=images)

    def round(self, server: Server, cohort: Cohort) -> Weights:
        labelled = [*cohort[server.labelled[cohort]], *server.itself]
        if not labelled:
            return server.weights
        if not self.settings.steps_per_round:
            return server.fedavg(labelled)
        sizes = [int(server.importance(id)) for id in labelled]
        epochs = epochs_for(self.settings.steps_per_round, sizes, server.training.batch_size)
        return average(server.take_turns(labelled, partial(train_for, epochs)), sizes)


class Residual(Method):
    """Train the supervised warm-up alone, with the residual connection."""

    label = "FedAvg+"
    colour = "#E69F00"
    why_no_selector = LowerBound.why_no_selector
    ignores_unlabelled = True
    settings: ConnectionSettings = ConnectionSettings()

    def warmup(self) -> Method:
        return warmup_with(self.settings)

    def adapt(self, training: Training) -> Training:
        return without_rounds(training)

    def unused_settings(self) -> dict[str, str]:
        return self.settings.unused()

    def mixing_period(self) -> int | None:
        return self.settings.connect_every if self.settings.local_connection else None


def without_rounds(training: Training) -> Training:
    """Return the settings of a run that ends with its warm-up."""
    return training.using(WARMUP).model_copy(update={"rounds": 0})
