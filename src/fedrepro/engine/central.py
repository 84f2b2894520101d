"""Central training is FedAvg with one client."""

from fedrepro.engine.algorithm import Method


class Central(Method):
    """One client holds all the data, so a round is `local_epochs` epochs of plain training."""

    label = "Central"
    colour = "#000000"
    round_name = "Epoch"
    extendable = True
    why_no_selector = "it has only one client"

    def check(self, clients: int, count: int) -> None:
        if clients > 1:
            raise ValueError(
                "central needs `clients: 1`. Give it a study of its own that extends "
                "fedcor/fashion-mnist-central or fedcor/cifar10-central."
            )
