"""What users' code is handed cannot be damaged by it, and is the same on every path."""

import numpy as np
import pytest
import tiny
import torch
import torchvision

from fedrepro import InputError, Selector, SemiSupervised, average
from fedrepro.selection.uniform import Uniform

SEMI = tiny.SEMI | {"rounds": 2}


class Plain(SemiSupervised):
    def meddle(self, server, client):
        pass

    def train_unlabelled(self, server, client):
        for epoch in range(2):
            client.train_epoch(epoch, torch.arange(client.size) % 3)
            self.meddle(server, client)
        return client.size


@pytest.mark.parametrize("model", ["mlp", "small-cnn"])
@pytest.mark.parametrize(
    "call",
    [
        lambda server: server.client_losses([0]),
        lambda server: server.client_losses([0], weights=server.weights),
        lambda server: server.fedavg([0]),
    ],
    ids=["losses", "losses of weights", "fedavg"],
)
def test_nothing_that_the_server_offers_touches_a_clients_model(model, call):
    class Curious(Plain):
        def meddle(self, server, client):
            call(server)

    plain, curious = (tiny.finished(kind(), **SEMI | {"model": model}) for kind in (Plain, Curious))
    assert tiny.identical(plain.server.weights, curious.server.weights)


@pytest.mark.parametrize("options", [{}, {"model": "small-cnn", "momentum": 0.9, "flip": True}])
def test_a_discarded_trial_changes_nothing(options):
    class Trying(Uniform):
        def select(self, server, count):
            server.fedavg(range(server.clients), discard=True)
            return super().select(server, count)

    plain, trying = (tiny.finished(kind(), rounds=2, **options) for kind in (Uniform, Trying))
    assert tiny.identical(plain.server.weights, trying.server.weights)


def test_a_users_method_gets_the_stock_resnet():
    class Looking(Plain):
        def meddle(self, server, client):
            self.shapes = {name: each.shape for name, each in client.model.named_parameters()}
            self.convolutions = sum(type(m) is torch.nn.Conv2d for m in client.model.modules())

    run = tiny.run(method := Looking(), **SEMI | {"model": "resnet18", "sizes": (4, 4)})
    run.begin()
    run.advance()
    stock = torchvision.models.resnet18(num_classes=3)
    assert method.shapes == {name: each.shape for name, each in stock.named_parameters()}
    assert method.convolutions == 20


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("weights", lambda server: server.weights["1.bias"].add_(1)),
        ("weights", lambda server: server.weights["1.bias"].numpy().fill(0)),
        ("weights", lambda server: server.weights.pop("1.bias")),
        ("sizes", lambda server: server.sizes.sort()),
        ("round", lambda server: setattr(server, "round", 7)),
    ],
)
def test_changing_what_the_server_shows_is_refused(name, change):
    class Careless(Selector):
        def select(self, server, count):
            change(server)
            return np.arange(count)

    with pytest.raises(InputError, match=f"Careless changed server.{name}"):
        tiny.finished(Careless())


@pytest.mark.parametrize("importance", [[0, 0], [-1, -1], [2, -1], [1, float("nan")]])
def test_importances_that_make_no_average_are_refused(importance):
    with pytest.raises(ValueError, match="importances"):
        average([{"w": torch.ones(1)}] * 2, importance)


def test_a_round_in_which_no_client_kept_anything_keeps_the_model():
    class Idle(SemiSupervised):
        def train_unlabelled(self, server, client):
            return 0

        train_labelled = train_unlabelled

    run = tiny.begun(Idle(), **SEMI)
    before = run.server.weights
    assert tiny.identical(tiny.finish(run).server.weights, before)
    assert (run.server.round, run.state.diverged_round) == (2, None)
