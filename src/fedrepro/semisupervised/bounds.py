"""The supervised rows that frame the comparisons."""

from fedrepro.engine.algorithm import Cohort, Method
from fedrepro.engine.server import Server
from fedrepro.engine.training import LABELLED, ROUNDS, Training
from fedrepro.engine.weights import Weights
from fedrepro.semisupervised.connection import UNCONNECTED, ConnectionSettings
from fedrepro.semisupervised.warmup import warmup_with


class UpperBound(Method):
    """FedAvg from random weights with every client labelled, at one local epoch.

    Where every client has some labels, it has the study's `local_epochs`, as its rivals do.
    """

    label = "FedAvg upper bound"
    extendable = True
    sees_all_labels = True

    def adapt(self, training: Training) -> Training:
        return training.using(ROUNDS, LABELLED if self.scenario == "every-client" else set())


class LowerBound(Method):
    """The supervised warm-up alone, without the residual connection.

    Where every client has some labels, it is FedAvg on those, for the study's rounds.
    """

    label = "FedAvg lower bound"
    extendable = True
    no_selector = "it is a fixed point of reference"
    is_semi_supervised = True
    ignores_unlabelled = True

    def warmup(self) -> Method | None:
        return None if self.scenario == "every-client" else warmup_with(UNCONNECTED)

    def adapt(self, training: Training) -> Training:
        if warmup := self.warmup():
            return warmup.adapt(training).model_copy(update={"rounds": 0})
        return training.using(ROUNDS, LABELLED)

    def round(self, server: Server, cohort: Cohort) -> Weights:
        labelled = cohort[server.labelled[cohort]]
        return super().round(server, labelled) if len(labelled) else server.weights


class Residual(LowerBound):
    """The supervised warm-up alone, with the residual connection."""

    label = "FedAvg+"
    settings: ConnectionSettings = ConnectionSettings()

    def warmup(self) -> Method:
        return warmup_with(self.settings)

    def unused_settings(self) -> dict[str, str]:
        return self.settings.unused()
