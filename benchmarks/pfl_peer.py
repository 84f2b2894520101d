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
"""It has no FedYogi, and its SCAFFOLD has a wrong sign."""


class Wrapped(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(self.network(images), labels)

    def metrics(self, images: Tensor, labels: Tensor) -> dict[str, Weighted]:
        return {"images": Weighted(len(labels), 1)}


class Reshuffled(Dataset):
    def iter(self, batch_size: int) -> Iterable[plain.Examples]:
        return plain.batches(self.raw_data, batch_size)


class Tester(TrainingProcessCallback):
    def __init__(self, network: nn.Module, test: plain.Examples) -> None:
        self.network, self.test = network, test
        self.times: list[float] = []

    def after_central_iteration(self, *_: Any, **__: Any) -> tuple[bool, Metrics]:
        plain.accuracy(self.network, self.test)
        self.network.train()
        self.times.append(time.perf_counter())
        return False, Metrics()


def random_rounds(
    run: Run, network: nn.Module, rounds: int, name: str = "fedavg"
) -> Callable[[], float]:
    """Each call gives the seconds a round, over `rounds` rounds.

    One more round comes first and is not timed, because in it pfl also evaluates its clients.
    """
    data, settings = plain.Tensors.of(run), run.server.training
    sampler = get_user_sampler("random", list(range(len(data.clients))))
    clients = FederatedDataset(lambda client: Reshuffled(data.clients[client]), sampler)
    model = PyTorchModel(
        Wrapped(network),
        partial(torch.optim.SGD, weight_decay=settings.weight_decay),
        SERVERS[name](network.parameters()),
    )

    def block() -> float:
        tester = Tester(network, data.test)
        schedule, is_prox = (rounds + 1, 10**9, settings.clients_per_round, None), name == "fedprox"
        (FedProx if is_prox else FederatedAveraging)().run(
            FedProxParams(*schedule, 0.01) if is_prox else NNAlgorithmParams(*schedule),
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
