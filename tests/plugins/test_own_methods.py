"""The obvious ways to write a method give the right numbers, or are refused at their line."""

from collections import defaultdict, deque
from copy import deepcopy

import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from fedrepro import InputError, Method, Selector, average
from fedrepro.config.presets import preset
from fedrepro.jobs.global_state import GlobalState

CNN = {"model": "small-cnn", "momentum": 0.9, "rounds": 2}


class OneCall(Method):
    def round(self, server, cohort):
        return server.fedavg(cohort)


class Averaged(Method):
    def round(self, server, cohort):
        return average(server.train(cohort), [server.importance(id) for id in cohort])


class Spoiling(Method):
    """It works on the clients' weights in place, which a selector must not see."""

    def round(self, server, cohort):
        models = server.train(cohort)
        mean = average(models, [server.importance(id) for id in cohort])
        for model in models:
            for tensor in model.values():
                tensor.zero_()
        return mean


class ByEpochs(Method):
    def round(self, server, cohort):
        models = [self.trained(server.client(id)) for id in cohort]
        return average(models, [server.importance(id) for id in cohort])

    def trained(self, client):
        self.train(client)
        return client.weights()

    def train(self, client):
        for epoch in client.epochs:
            client.train_epoch(epoch)


class ByStateDict(ByEpochs):
    def trained(self, client):
        self.train(client)
        return client.model.state_dict()


class BySteps(ByEpochs):
    def train(self, client):
        for epoch in client.epochs:
            view = client.view(epoch)
            for batch in client.batches(epoch):
                self.step(client, F.cross_entropy(client.logits(view[batch]), client.labels[batch]))

    def step(self, client, loss):
        client.step(loss)


class ByGradients(BySteps):
    def step(self, client, loss):
        loss.backward()
        client.note_loss(loss)
        client.step()


class AfterAnotherBackward(BySteps):
    def step(self, client, loss):
        (3 * loss).backward(retain_graph=True)
        client.step(loss)


class ByVectors(BySteps):
    """Both its weights and its gradients come back in another layout."""

    def step(self, client, loss):
        parameters = list(client.model.parameters())
        for parameter, gradient in zip(
            parameters, torch.autograd.grad(loss, parameters), strict=True
        ):
            parameter.data = parameter.data.contiguous()
            parameter.grad = gradient.contiguous()
        client.note_loss(loss.item())
        client.step()


WAYS = [OneCall, Averaged, Spoiling, ByEpochs, ByStateDict, BySteps, ByGradients]
WAYS += [AfterAnotherBackward, ByVectors]
PRESETS = ["fedcor/fashion-mnist-2spc", "fedcor/cifar10-dir", "niid-bench/fashion-mnist"]
PRESETS += ["hics/fashion-mnist", "cbafed/fashion-mnist"]
OF_SGD = {"averaging", "weight_decay", "clip_norm", "reset_momentum", "flip", "client_optimiser"}


@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(
    extends=st.sampled_from(PRESETS),
    model=st.sampled_from(["mlp", "small-cnn"]),
    momentum=st.sampled_from([0.9, 0]),
    selector=st.sampled_from(["random", "powd", "fedcor", "clustered", "divfl", "oort", "hics"]),
    optimiser=st.sampled_from([None, "fedprox", "scaffold", "fedavgm", "fedadam"]),
)
def test_fedavg_written_in_any_way_is_the_built_in_one(
    way, extends, model, momentum, selector, optimiser
):
    def trained(method):
        chooser, options = tiny.case(selector, rounds=4, model=model, momentum=momentum)
        options |= {name: value for name, value in preset(extends)[0].items() if name in OF_SGD}
        options |= {"optimiser": optimiser and tiny.optimiser(optimiser), "fast_paths": False}
        return tiny.finished(method, selector=chooser, **options)

    own, built_in = trained(way()), trained(Method())
    assert tiny.identical(own.server.weights, built_in.server.weights)
    assert own.state.history.rows == built_in.state.history.rows


@pytest.mark.parametrize("way", [OneCall, Averaged, Spoiling])
@pytest.mark.parametrize("averaging", ["equal", "by-size"])
def test_on_the_mlps_fast_path_too(way, averaging):
    def trained(method):
        selector, options = tiny.case("divfl", rounds=4, averaging=averaging)
        return tiny.finished(method, selector=selector, **options).server.weights

    assert tiny.identical(trained(way()), trained(Method()))


@pytest.mark.parametrize("call", ["fedavg", "train", "client"])
def test_what_a_selector_asks_of_clients_leaves_no_trace(call):
    class Everyone(Selector):
        def select(self, server, count):
            return range(count)

    class Curious(Everyone):
        def select(self, server, count):
            if call == "client":
                server.client(1).train_epoch(0)
            else:
                getattr(server, call)([0, 1])
            return range(count)

    plain, curious = (tiny.finished(kind(), **CNN) for kind in (Everyone, Curious))
    assert tiny.identical(plain.server.weights, curious.server.weights)


def hook(model):
    model.register_forward_hook(lambda layer, inputs, output: 0 * output)


def drop_all(model):
    for layer in model.modules():
        if isinstance(layer, nn.Dropout):
            layer.p = 1.0


def replace_last_layer(model):
    model[-1] = nn.Identity()


@pytest.mark.parametrize("damage", [hook, drop_all, replace_last_layer, nn.Module.double])
def test_what_a_method_does_to_a_model_ends_with_that_turn(damage):
    class Careless(ByEpochs):
        def trained(self, client):
            weights = super().trained(client)
            damage(client.model)
            return weights

    plain, careless = (tiny.finished(kind(), rounds=2) for kind in (ByEpochs, Careless))
    assert plain.state.history.rows == careless.state.history.rows


def test_within_its_turn_a_dropouts_rate_and_a_frozen_batch_norm_hold():
    client = tiny.begun(ByEpochs()).server.client(0)
    drop_all(client.model)
    logits = client.logits(client.view(0)[:])
    assert torch.equal(logits, client.model[-1].bias.expand_as(logits))

    client = tiny.begun(ByEpochs(), **CNN).server.client(0)
    norm = next(layer for layer in client.model.modules() if isinstance(layer, nn.BatchNorm2d))
    norm.eval()
    client.predict(client.view(0))
    assert client.model.training
    assert not norm.training


def test_sam_is_what_plain_torch_gives():
    def sharp_gradients(model, loss):
        model.zero_grad()
        loss().backward()
        ascent = [0.05 * parameter.grad for parameter in model.parameters()]
        for sign in (1, -1):
            for parameter, step in zip(model.parameters(), ascent, strict=True):
                parameter.data += sign * step
            if sign == 1:
                model.zero_grad()
                loss().backward()

    run = tiny.begun(ByEpochs(), **CNN)
    client, naive = run.server.client(0), tiny.Naive(run, 0.05)
    images, labels = client.view(0)[:], client.labels
    for _ in range(2):
        sharp_gradients(client.model, lambda: F.cross_entropy(client.logits(images), labels))
        client.step()
        sharp_gradients(naive.model, lambda: F.cross_entropy(naive.model(images), labels))
        naive.optimiser.step()
    tiny.assert_close(client.weights(), naive.weights())


def test_a_step_with_no_gradient_is_refused():
    client = tiny.begun(ByEpochs()).server.client(0)
    with pytest.raises(InputError, match=r"test_own_methods.py, line \d+: this step has no grad"):
        client.step()


class WithHead(ByEpochs):
    def train(self, client):
        self.head = head = nn.Linear(3, 3)
        self.first = head.weight.detach().clone()
        own = torch.optim.SGD(head.parameters(), 0.1)
        for batch in client.batches(0):
            logits = head(client.logits(client.view(0)[batch]))
            client.step(F.cross_entropy(logits, client.labels[batch]))
            self.after_step(own)

    def after_step(self, own):
        pass


def test_a_head_that_nothing_trains_is_refused_at_its_step():
    with pytest.raises(InputError, match=r"methods.py, line \d+: the loss depends on a tensor"):
        tiny.finished(WithHead())


def test_a_head_can_be_trained_by_its_own_optimiser_also_under_fedprox():
    class Trained(WithHead):
        def after_step(self, own):
            own.step()
            own.zero_grad()

    method = tiny.finished(Trained(), optimiser=tiny.optimiser("fedprox")).method
    assert not torch.equal(method.head.weight, method.first)


@pytest.mark.parametrize("way", [ByEpochs, ByGradients])
def test_a_layer_that_is_put_into_the_model_and_never_trained_is_refused(way):
    class Replacing(way):
        def train(self, client):
            client.model[-1] = nn.Linear(30, 3)
            super().train(client)

    with pytest.raises(InputError, match="that nothing trains"):
        tiny.finished(Replacing())


def test_moon_with_its_hooks_and_frozen_models_is_fedavg_when_its_term_is_zero():
    class Moon(ByEpochs):
        def train(self, client):
            features = {}
            received = deepcopy(client.model).eval().requires_grad_(False)
            for name, model in ("local", client.model), ("global", received):
                model[-1].register_forward_pre_hook(lambda _, x, n=name: features.update({n: x[0]}))
            for batch in client.batches(0):
                images = client.view(0)[batch].requires_grad_()  # as for an adversarial view
                received(images)
                loss = F.cross_entropy(client.logits(images), client.labels[batch])
                client.step(loss + 0 * F.cosine_similarity(*features.values()).mean())

    moon, plain = (tiny.finished(kind(), rounds=2) for kind in (Moon, ByEpochs))
    tiny.assert_close(moon.server.weights, plain.server.weights)


class TorchSgd(BySteps):
    def step(self, client, loss):
        sgd = torch.optim.SGD(client.model.parameters(), client.lr)
        sgd.zero_grad()
        loss.backward()
        sgd.step()


class ByHand(BySteps):
    def step(self, client, loss):
        parameters = list(client.model.parameters())
        for parameter, gradient in zip(
            parameters, torch.autograd.grad(loss, parameters), strict=True
        ):
            parameter.data -= client.lr * gradient


class ByHandAndStateDict(ByHand, ByStateDict):
    pass


@pytest.mark.parametrize("way", [TorchSgd, ByHand, ByHandAndStateDict])
def test_own_steps_are_fedavg_but_are_refused_where_they_would_miss_a_correction(way):
    own, built_in = (tiny.finished(kind(), rounds=2) for kind in (way, Method))
    tiny.assert_close(own.server.weights, built_in.server.weights)
    with pytest.raises(InputError, match=r"methods.py.* FedProx cannot correct"):
        tiny.finished(way(), optimiser=tiny.optimiser("fedprox"))


def test_training_a_copy_is_refused_where_it_would_miss_a_correction():
    class OnACopy(ByEpochs):
        def train(self, client):
            copy = deepcopy(client.model).eval()
            F.cross_entropy(copy(client.view(0)[:]), client.labels).backward()
            torch.optim.SGD(copy.parameters(), client.lr).step()
            client.model.load_state_dict(copy.state_dict())

    with pytest.raises(InputError, match="OnACopy trains a client's model by itself"):
        tiny.finished(OnACopy(), optimiser=tiny.optimiser("scaffold"))


class Choosing(Selector):
    choices = ()

    def select(self, server, count):
        return self.choices[server.round - 1]


@pytest.mark.parametrize("nobody", [[], {}, set(), np.array([]), torch.tensor([])], ids=repr)
@pytest.mark.parametrize("name", ["random", "cbafed"])
def test_an_empty_round_keeps_the_model(nobody, name):
    selector = Choosing()
    selector.choices = [[0, 1], nobody, {2}]
    method, options = tiny.case(name, rounds=3) if name == "cbafed" else (Method(), {"rounds": 3})
    run = tiny.begun(method, selector=selector, optimiser=tiny.optimiser("fedavgm"), **options)
    run.advance()
    before = run.server.weights
    run.advance()
    assert tiny.identical(run.server.weights, before)
    assert tiny.column(tiny.finish(run), "client_trainings") == [0, 2, 0, 1]


def test_fewer_clients_than_count_train_as_a_smaller_cohort_does():
    def trained(count):
        selector = Choosing()
        selector.choices = [[3, 1]]
        return tiny.finished(selector, clients_per_round=count).server.weights

    assert tiny.identical(trained(4), trained(2))


class Remembering(Selector):
    def start(self, server):
        self.counts = defaultdict(int)
        self.seen = defaultdict(lambda: defaultdict(list))
        self.sums = defaultdict(lambda: torch.zeros(server.classes))
        self.recent = deque(maxlen=2)

    def select(self, server, count):
        id = server.round % server.clients
        self.counts[id] += 1
        self.seen[id]["rounds"].append(server.round)
        self.sums[id] += server.round
        self.recent.append(id)
        return [id]


def test_defaultdicts_and_deques_come_back_from_a_checkpoint_with_their_defaults(tmp_path):
    first = tiny.begun(Remembering(), rounds=6)
    watch = GlobalState(first.selector)
    for _ in range(2):
        first.advance()
        watch.check()
    second = tiny.run(Remembering(), rounds=6)
    second.restore(tiny.stored(first, tmp_path))
    state = tiny.finish(second).selector
    assert state.counts == {1: 2, 2: 2, 3: 1, 0: 1}
    assert state.seen[2] == {"rounds": [2, 6]}
    assert [state.sums[id].tolist() for id in (3, 0)] == [[3, 3, 3], [4, 4, 4]]
    assert (list(state.recent), state.recent.maxlen) == ([1, 2], 2)


def test_a_default_that_changes_is_refused():
    class Personal(Method):
        def start(self, server):
            self.heads = defaultdict(lambda: server.weights["7.bias"].clone())

    run = tiny.begun(Personal())
    watch = GlobalState(run.method)
    watch.check()
    run.advance()
    with pytest.raises(InputError, match=r"keeps self.heads, whose default changes"):
        watch.check()
