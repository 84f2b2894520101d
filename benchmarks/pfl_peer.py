"""The same Rand rounds in pfl, Apple's simulator, given tensors in memory."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import plain
import torch
import torch.nn.functional as F
from pfl.aggregate.simulate import SimulatedBackend
from pfl.algorithm import FederatedAveraging, FedProx, FedProxParams, NNAlgorithmParams
from pfl.callback.base import TrainingProcessCallback
from pfl.data import FederatedDataset, get_user_sampler
from pfl.data.dataset import Dataset
from pfl.hyperparam import NNEvalHyperParams, NNTrainHyperParams
from pfl.metrics import Metrics, Weighted
from pfl.model.pytorch import PyTorchModel
from torch import Tensor, nn

from fedrepro.engine.loop import Run

SERVERS = {
    "fedavg": partial(torch.optim.SGD, lr=1),
    "fedprox": partial(torch.optim.SGD, lr=1),
    "fedavgm": partial(torch.optim.SGD, lr=1, momentum=0.9),
    "fedadam": partial(torch.optim.Adam, lr=0.01, betas=(0.9, 0.99), eps=0.001),
}
"""These are the server's optimisers. pfl has no FedYogi, and its SCAFFOLD has a wrong sign."""


class Wrapped(nn.Module):
    """This gives a network the two methods that pfl calls."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(self.network(images), labels)

    def metrics(self, images: Tensor, labels: Tensor) -> dict[str, Weighted]:
        return {"images": Weighted(len(labels), 1)}


class Reshuffled(Dataset):
    """This is a client's data, in a new order for each epoch."""

    def iter(self, batch_size: int) -> Iterable[plain.Examples]:
        return plain.batches(self.raw_data, batch_size)


class Tester(TrainingProcessCallback):
    """This tests the model after each round, and notes the time."""

    def __init__(self, network: nn.Module, test: plain.Examples) -> None:
        self.network = network
        self.test = test
        self.times: list[float] = []

    def after_central_iteration(self, *_: Any, **__: Any) -> tuple[bool, Metrics]:
        plain.accuracy(self.network, self.test)
        self.network.train()
        self.times.append(time.perf_counter())
        return False, Metrics()


def random_rounds(
    run: Run, network: nn.Module, rounds: int, name: str = "fedavg"
) -> Callable[[], float]:
    """Return a function that plays so many rounds, and returns their mean seconds.

    One more round comes first and is not timed, because in it pfl also evaluates its clients.
    """
    data = plain.Tensors.of(run)
    settings = run.server.training
    sampler = get_user_sampler("random", list(range(len(data.clients))))
    clients = FederatedDataset(lambda client: Reshuffled(data.clients[client]), sampler)
    model = PyTorchModel(
        Wrapped(network),
        partial(torch.optim.SGD, weight_decay=settings.weight_decay),
        SERVERS[name](network.parameters()),
    )

    def block() -> float:
        tester = Tester(network, data.test)
        schedule = (rounds + 1, 10**9, settings.clients_per_round, None)
        if name == "fedprox":
            algorithm = FedProx()
            parameters = FedProxParams(*schedule, 0.01)
        else:
            algorithm = FederatedAveraging()
            parameters = NNAlgorithmParams(*schedule)
        algorithm.run(
            parameters,
            SimulatedBackend(clients, None),
            model,
            NNTrainHyperParams(
                local_num_epochs=settings.local_epochs,
                local_learning_rate=settings.lr,
                local_batch_size=settings.batch_size,
            ),
            NNEvalHyperParams(None),
            callbacks=[tester],
            send_metrics_to_platform=False,
        )
        return (tester.times[-1] - tester.times[0]) / rounds

    return block
