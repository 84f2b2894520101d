"""The supervised rows that frame the comparisons."""

from fedrepro.engine.algorithm import Method
from fedrepro.engine.training import ROUNDS, Training
from fedrepro.semisupervised.connection import UNCONNECTED, ConnectionSettings
from fedrepro.semisupervised.warmup import warmup_with


class UpperBound(Method):
    """FedAvg from random weights with every client labelled, at one local epoch."""

    label = "FedAvg upper bound"
    extendable = True
    sees_all_labels = True

    def adapt(self, training: Training) -> Training:
        return training.using(ROUNDS)


class LowerBound(Method):
    """The supervised warm-up alone, without the residual connection."""

    label = "FedAvg lower bound"

    def warmup(self) -> Method:
        return warmup_with(UNCONNECTED)

    def adapt(self, training: Training) -> Training:
        return self.warmup().adapt(training).model_copy(update={"rounds": 0})


class Residual(LowerBound):
    """The supervised warm-up alone, with the residual connection."""

    label = "FedAvg+"
    settings: ConnectionSettings = ConnectionSettings()

    def warmup(self) -> Method:
        return warmup_with(self.settings)

    def unused_settings(self) -> dict[str, str]:
        return self.settings.unused()
