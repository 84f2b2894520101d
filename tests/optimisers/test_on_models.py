import sys
from copy import deepcopy
from functools import partial

import by_hand
import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
from project import ROOT

from fedrepro.engine.backends.stacked import FREE_SETTINGS, REQUIRED_SETTINGS, StackedMlp
from fedrepro.engine.training import Training

NEUTRAL = {
    "fedprox": {"mu": 0},
    "fedavgm": {"beta": 0, "server_lr": 1},
    "fedadam": {"beta1": 0, "beta2": 1, "server_lr": 0.002},
    "fedyogi": {"beta1": 0, "beta2": 1, "server_lr": 0.002},
}
FULL = {"model": "small-cnn", "momentum": 0.9, "weight_decay": 0.01, "clip_norm": 2}


@pytest.mark.parametrize("options", [{}, FULL], ids=["mlp", "batch norm"])
@pytest.mark.parametrize(
    ("name", "settings", "study"),
    [
        *((name, settings, {"rounds": 3}) for name, settings in NEUTRAL.items()),
        ("fedprox", {"mu": 1}, {"rounds": 3, "batch_size": 20}),  # a turn has one step
        ("scaffold", {}, {"rounds": 1}),
        ("scaffold", {}, {"rounds": 3, "sizes": (30,)}),
    ],
)
def test_each_equals_fedavg_at_its_neutral_setting(name, settings, study, options):
    ours = tiny.finished(optimiser=tiny.optimiser(name, **settings), **study, **options)
    tiny.assert_close(ours.server.weights, tiny.finished(**study, **options).server.weights)


def test_batch_norm_statistics_take_no_server_step():
    stepped = tiny.finished(optimiser=tiny.optimiser("fedavgm", server_lr=9), **FULL).server.weights
    plain = tiny.finished(**FULL).server.weights
    same = {name for name in plain if torch.equal(plain[name], stepped[name])}
    assert same == {name for name in plain if "running" in name or "tracked" in name} != set()


def test_a_round_in_which_no_client_has_weight_takes_no_server_step():
    method, optimiser = tiny.component("pseudo-label", threshold=1), tiny.optimiser("fedavgm")
    clients = by_hand.ADDS_ONE, by_hand.ADDS_ONE
    run = by_hand.run(method, *clients, optimiser=optimiser, rounds=3, clients_per_round=1)
    run.selector.select = lambda server, count: [(server.round == 2 and 1) or 0]
    assert by_hand.weights(run) == pytest.approx([1, 1, 2.9])
    assert tiny.column(run, "labelled_selected")[1:] == [1, 0, 1]


def test_a_batch_that_keeps_nothing_is_no_step_of_scaffolds():
    method = tiny.component("pseudo-label", threshold=0.8, labelling="per-batch")
    unsure, sure = [(0, (50, 50))] * 2, [(0, (90, 10))] * 2
    options = {"optimiser": tiny.optimiser("scaffold"), "batch_size": 2}
    with pytest.MonkeyPatch.context() as patch:
        by_hand.remove_chance(patch)
        run = tiny.finish(by_hand.run(method, by_hand.ADDS_ONE, unsure + sure, unsure, **options))
    variates = {id: each["w"].item() for id, each in run.optimiser.variates.items()}
    assert variates == pytest.approx({0: -0.5, 1: -0.1})


def test_the_server_connection_mixes_the_model_of_the_server_step():
    """Each average adds 1, so m is 1, 1.5 and 1.75. Rounds 2 and 3 mix with the anchor."""
    method = tiny.component("cbafed", connect_every=1, local_connection=False)
    optimiser = tiny.optimiser("fedavgm", beta=0.5)
    run = by_hand.run(method, by_hand.ADDS_ONE, optimiser=optimiser, rounds=3)
    assert by_hand.weights(run) == pytest.approx([1, 2.5 / 2, (1.25 + 3) / 2])


@pytest.mark.parametrize("reset", [False, True])
@pytest.mark.parametrize(
    ("name", "kind"), [("adam", torch.optim.Adam), ("adamw", torch.optim.AdamW)]
)
def test_clients_step_as_torchs_adam_does(name, kind, reset):
    options = {"model": "lenet", "image_size": 16, "weight_decay": 0.1, "clip_norm": 0.5}
    options |= {"client_optimiser": name, "reset_momentum": reset, "lr": 0.001}
    run = tiny.begun(sizes=(20,), rounds=2, **options)
    naive = tiny.Naive(run, 0.001)
    for round in (1, 2):
        if round == 1 or reset:
            naive.optimiser = kind(naive.model.parameters(), 0.001, weight_decay=0.1)
        expected = naive.epochs(tiny.turn(run, 0, round))
    tiny.assert_close(tiny.finish(run).server.weights, expected)


def test_the_stacked_path_lists_every_setting_and_takes_every_built_in_optimiser():
    assert FREE_SETTINGS | REQUIRED_SETTINGS.keys() == Training.model_fields.keys()
    names = ["fedavg", "fedavgm", "fedadam", "fedprox", "scaffold"]
    stacks = [type(tiny.run(optimiser=tiny.optimiser(n)).backend) is StackedMlp for n in names]
    assert all(stacks)
    assert type(tiny.run(client_optimiser="adam").backend) is not StackedMlp


@pytest.mark.parametrize(
    ("name", "settings", "trims"),
    [
        ("fedprox", {"mu": 20}, True),
        ("scaffold", {}, True),
        ("fedavgm", {}, True),
        ("fedadam", {}, False),
    ],
)
def test_the_trimmed_resnet_agrees_with_the_whole_one_or_gives_way(name, settings, trims):
    options = {"model": "resnet18", "image_size": 32, "momentum": 0.9, "weight_decay": 5}
    options |= {"sizes": (8, 4), "batch_size": 4, "lr": 0.002, "clip_norm": 0.1, "rounds": 2}
    options |= {"prepared": tiny.data(12, channels=3), "evaluate_every": 2}
    fast = tiny.begun(optimiser=tiny.optimiser(name, **settings), **options)
    assert (sum(each.numel() for each in fast.backend.copies.parameters) < 5e6) == trims
    if trims:
        whole = tiny.finished(
            optimiser=tiny.optimiser(name, **settings), fast_paths=False, **options
        )
        tiny.assert_close(tiny.finish(fast).server.weights, whole.server.weights, atol=2e-3)
        idle = (run.server.weights["layer4.1.conv2.weight"][:, :, 0, 0] for run in (fast, whole))
        torch.testing.assert_close(*idle, rtol=1e-4, atol=1e-8)


class Wrapped(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def loss(self, images, labels):
        return F.cross_entropy(self.network(images), labels)

    def metrics(self, images, labels):
        return {}


@pytest.mark.skipif(not (ROOT / "benchmarks/.peer").exists(), reason="benchmarks/install-peer")
@pytest.mark.parametrize(
    ("name", "settings"), [("fedprox", {"mu": 2}), ("fedavgm", {"beta": 0.7, "server_lr": 0.5})]
)
def test_it_agrees_with_pfls_round_for_round(name, settings, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(ROOT / "benchmarks/.peer")])
    from pfl.aggregate.simulate import SimulatedBackend
    from pfl.algorithm import FederatedAveraging, FedProx, FedProxParams, NNAlgorithmParams
    from pfl.callback.base import TrainingProcessCallback
    from pfl.data import FederatedDataset, get_user_sampler
    from pfl.data.dataset import Dataset
    from pfl.hyperparam import NNEvalHyperParams, NNTrainHyperParams
    from pfl.metrics import Metrics
    from pfl.model.pytorch import PyTorchModel

    options = {"model": "lenet", "image_size": 16, "batch_size": 20, "local_epochs": 3, "lr": 0.3}
    run = tiny.begun(
        optimiser=tiny.optimiser(name, **settings), rounds=4, averaging="equal", **options
    )
    network, theirs = tiny.Naive(run, 1).model, []
    clients = [(c.view(0)[:], c.labels) for c in map(partial(tiny.turn, run), range(4))]

    class Keeper(TrainingProcessCallback):
        def after_central_iteration(self, *_, **__):
            theirs.append(deepcopy(network.state_dict()))
            return False, Metrics()

    users = FederatedDataset(
        lambda id: Dataset(clients[id]), get_user_sampler("minimize_reuse", [0, 1, 2, 3])
    )
    server = torch.optim.SGD(
        network.parameters(), settings.get("server_lr", 1), settings.get("beta", 0)
    )
    is_prox, schedule = name == "fedprox", (4, 10**9, 4, None)
    (FedProx if is_prox else FederatedAveraging)().run(
        FedProxParams(*schedule, settings["mu"]) if is_prox else NNAlgorithmParams(*schedule),
        SimulatedBackend(users, None),
        PyTorchModel(Wrapped(network), torch.optim.SGD, server),
        NNTrainHyperParams(local_num_epochs=3, local_learning_rate=0.3, local_batch_size=None),
        NNEvalHyperParams(None),
        callbacks=[Keeper()],
        send_metrics_to_platform=False,
    )
    assert len(theirs) == 4
    for expected in theirs:
        run.advance()
        tiny.assert_close(run.server.weights, expected, atol=1e-6)
    plain = tiny.finished(rounds=4, averaging="equal", **options).server.weights
    assert not np.allclose(plain["11.bias"], theirs[-1]["11.bias"], atol=1e-3)
