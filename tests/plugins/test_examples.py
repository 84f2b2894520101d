"""MOON, FedPer, FedBN and FedSAM in examples/, against rounds that were worked out on paper.

An image is one number, x, and the rate is 1. With two classes, cross-entropy's gradient for the
logits is (−e, e) for label 0, where e = 1 − σ(margin), and the margin is logit 0 minus logit 1.
"""

from math import log, sqrt

import by_hand
import numpy as np
import pytest
import tiny
import torch
from project import ROOT
from scipy.special import expit as sigmoid
from torch import nn

from fedrepro import InputError, Selector
from fedrepro.engine.personal import score_clients
from fedrepro.plugins.loading import Reference

NAMES = ["MOON", "FedPer", "FedBN", "FedSAM"]
E = 1 - sigmoid(1)  # e at a margin of 1


def example(name, **settings):
    return Reference(f"{name.lower()}.py:{name}", str(ROOT / "examples")).load().create(settings)


def dense(*rows, is_trained=True):
    layer = nn.Linear(len(rows[0]), len(rows), bias=False)
    layer.weight.data = torch.tensor(rows, dtype=torch.float32)
    return layer.requires_grad_(is_trained)


class Net(nn.Module):
    def __init__(self, body, head):
        super().__init__()
        self.head = head  # first, so that the order of the layers does not give it away
        self.body = body

    def forward(self, images):
        return self.head(self.body(images[:, 0, 0, :1]))


class FirstTwo(Selector):
    def select(self, server, count):
        return range(min(2, server.clients))


def begun(method, net, *clients, rounds):
    """A client is a list of (label, x)."""
    images = [[(label, (255 * x, 0)) for label, x in client] for client in clients]
    options = {"build": lambda *_: net(), "labelled": None, "lr": 1, "averaging": "by-size"}
    return by_hand.run(method, *images, selector=FirstTwo(), rounds=rounds, **options)


def values(weights, name):
    return pytest.approx(weights[name].flatten().tolist(), abs=1e-4)


def test_fedper_shares_the_body_and_keeps_each_head():
    def net():
        return Net(dense([1]), dense([0], [0]))

    run = tiny.finish(begun(example("FedPer"), net, [(0, 1)], [(1, 1)] * 3, [(0, 1)], rounds=2))
    # Round 1 has e = 0.5, and makes the heads ±(0.5, −0.5). So round 2 has a margin of ±1.
    first, second, untrained = (run.method.personal(run.server, id) for id in range(3))
    head = np.array([0.5 + E, -0.5 - E])
    assert list(head) == values(first, "head.weight")
    assert list(-head) == values(second, "head.weight")
    assert list((head - 3 * head) / 4) == values(untrained, "head.weight")
    for weights in (first, second, untrained):
        assert values(weights, "body.weight") == [1 + E]
    assert score_clients(run).recalls["client_recalls"].tolist() == [[1, 0], [0, 1], [0, 1]]


def test_fedbn_shares_the_head_and_keeps_each_normalisation():
    def net():
        return Net(nn.BatchNorm1d(1, eps=1e-9), dense([1], [0]))

    clients = [(0, 1), (1, 0)], [(1, 1), (0, 0.2)], [(0, 1), (1, 0)]
    run = tiny.finish(begun(example("FedBN"), net, *clients, rounds=2))
    # Each batch is normalised to ±1. In round 1, client 0 has e = E, and client 1 has e = 1 − E.
    scales = [1 + E, E]
    margin = 1 + E - (1 - E)  # of the averaged head
    scales[0] += margin * (1 - sigmoid(margin * scales[0]))
    scales[1] -= margin * sigmoid(margin * scales[1])
    means = [0.19 * 0.5, 0.19 * 0.6]  # two updates, with a momentum of 0.1
    for id, expected in enumerate([*zip(scales, means, strict=True), np.mean([scales, means], 1)]):
        weights = run.method.personal(run.server, id)
        assert [expected[0]] == values(weights, "body.weight")
        assert [expected[1]] == values(weights, "body.running_mean")
        assert torch.equal(weights["head.weight"], run.server.weights["head.weight"])


def test_fedbn_refuses_a_model_without_batch_normalisation_before_it_trains():
    with pytest.raises(InputError, match="FedBN needs a model with batch normalisation"):
        tiny.begun(example("FedBN"))


def test_fedsam_steps_from_where_it_was_along_the_gradient_uphill():
    def net():
        return Net(dense([1]), dense([1], [0]))

    run = tiny.finish(begun(example("FedSAM", rho=sqrt(3) / 2), net, [(0, 1)], rounds=1))
    # The gradient is (−E, −E, E), so the climb ends at (0.5, 0.5, 0.5), where it is (0, −¼, ¼).
    assert values(run.server.weights, "body.weight") == [1]
    assert values(run.server.weights, "head.weight") == [1.25, -0.25]
    assert run.state.history.table()[1]["train_loss"] == pytest.approx(-log(sigmoid(1)))


def test_fedsams_second_pass_leaves_batch_normalisation_alone():
    run = tiny.finished(example("FedSAM"), model="small-cnn", sizes=(16,), rounds=1)
    assert run.server.weights["1.num_batches_tracked"] == 16 // 8


def test_moon_pushes_a_clients_features_away_from_its_previous_ones():
    def net():
        return Net(dense([1], [0]), dense([1, 0], [0, 1], is_trained=False))

    run = begun(example("MOON", mu=3, temperature=0.5), net, [(0, 1)], [(1, 1)], rounds=2)
    # The features are the body's weights, and the logits too. At first the two models agree,
    # so the term is log 2 and has no gradient.
    previous = np.array([[1 + E, -E], [E, 1 - E]])
    received = previous.mean(0)
    length = np.linalg.norm(received)
    trained = []
    for label, own in enumerate(previous / np.linalg.norm(previous, axis=1, keepdims=True)):
        cosine = own @ received / length  # that with the global model is 1, and has no gradient
        of_cosine = (own - cosine * received / length) / length
        of_contrast = sigmoid((cosine - 1) / 0.5) / 0.5 * of_cosine
        of_entropy = np.exp(received) / np.exp(received).sum() - np.eye(2)[label]
        trained.append(received - of_entropy - 3 * of_contrast)
    tiny.finish(run)
    assert list(np.mean(trained, 0)) == values(run.server.weights, "body.weight")
    first_loss = -(log(1 - E) + log(E)) / 2 + 3 * log(2)
    assert run.state.history.table()[1]["train_loss"] == pytest.approx(first_loss)


class Trying(FirstTwo):
    def __init__(self):
        self.tries = True

    def select(self, server, count):
        if self.tries:
            server.trial([0, 3])
        return server.rng().choice(server.clients, count, replace=False)


@pytest.mark.parametrize("name", NAMES)
def test_neither_trials_nor_resuming_change_an_example(name, tmp_path):
    options = {"model": "small-cnn", "clients_per_round": 2, "rounds": 3, "momentum": 0.9}
    plain = Trying()
    plain.tries = False
    expected = tiny.finished(example(name), selector=plain, **options)
    broken = tiny.begun(example(name), selector=Trying(), **options)
    broken.advance()
    resumed = tiny.run(example(name), selector=Trying(), **options)
    resumed.restore(tiny.stored(broken, tmp_path))
    tiny.finish(resumed)
    for id in range(4):
        found = resumed.method.personal(resumed.server, id)
        assert tiny.identical(found, expected.method.personal(expected.server, id))
    losses = [
        [row["train_loss"] for row in run.state.history.table()] for run in (resumed, expected)
    ]
    assert losses[0] == losses[1]


@pytest.mark.parametrize("name", NAMES)
def test_an_example_is_short_and_runs_on_a_gpu(name, gpu):
    assert len((ROOT / f"examples/{name.lower()}.py").read_text().splitlines()) < 40
    run = tiny.finished(example(name), model="small-cnn", sizes=(8, 6), rounds=2, device=gpu)
    assert run.state.diverged_round is None
    assert bool(score_clients(run).recalls) == run.method.has_personal_models
