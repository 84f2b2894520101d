"""A replayed run has the bits of the same run on the general path."""

import gc
import itertools
from functools import partial

import pytest
import tiny
import torch
from torch import nn

from fedrepro.engine import images
from fedrepro.engine.algorithm import Method, Optimiser
from fedrepro.engine.backends import build
from fedrepro.engine.backends.recording import no_garbage_collection
from fedrepro.engine.backends.replayed import ReplayingBackend
from fedrepro.engine.backends.rules import REPLAYED_MODELS, is_replayed
from fedrepro.engine.batch_step import BatchStep
from fedrepro.engine.client import cross_entropy_step
from fedrepro.engine.training import Training
from fedrepro.plugins.built_in_models import MODELS
from fedrepro.selection.uniform import Uniform

HALVED = {"model": "small-cnn", "batch_size": 5, "rounds": 3, "lr_halved_after": [2]}
"""Most clients have whole batches and a short one."""


def outcome(run):
    """Return all that a finished run has computed, on the host."""
    velocities = [tensor for kept in run.state.velocities.values() for tensor in kept]
    tensors = [tensor.cpu() for tensor in (*run.server.weights.values(), *velocities)]
    details = {name: str(values.tolist()) for name, values in run.details().items()}
    return [tensor.numpy().tobytes() for tensor in tensors], str(run.state.history.rows), details


def unreplayed(work):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "is_replayed", lambda *_: False)
        return work()


@pytest.fixture
def assert_replays(gpu, tmp_path, monkeypatch, capsys):
    """The replayed run is also stopped after round 1, and resumed from its checkpoint."""
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda self: replays.append(replay(self)))

    def check(name, parts=dict, **changes):
        def make(start):
            chosen, options = tiny.case(name, device=gpu, **HALVED | changes)
            return start(chosen, **options | parts())

        expected = unreplayed(lambda: outcome(make(tiny.finished)))
        assert not replays
        broken, resumed = make(tiny.begun), make(tiny.run)
        if not broken.done:
            broken.advance()
        resumed.restore(tiny.stored(broken, tmp_path))
        assert outcome(tiny.finish(resumed)) == expected
        assert resumed.state.diverged_round is None
        assert replays
        assert "without replaying" not in capsys.readouterr().out

    return check


@pytest.mark.parametrize("name", tiny.CASES)
def test_every_method(assert_replays, name):
    assert_replays(name)


@pytest.mark.parametrize("name", ["cbafed", "fed-consist", "fedirm"])
def test_a_trial_and_a_server_step(assert_replays, name):
    def parts():
        fedcor = tiny.component("fedcor", **tiny.SHORT_FITS | {"warmup_rounds": 1})
        return {"selector": fedcor, "optimiser": tiny.optimiser("fedavgm")}

    assert_replays(name, parts, clients_per_round=3, local_epochs=1)


@pytest.mark.parametrize("scenario", ["every-client", "server"])
def test_the_other_scenarios(assert_replays, scenario):
    assert_replays("cbafed", scenario=scenario, reset_momentum=True)


def test_labels_that_a_method_changes_after_it_has_reported_them(assert_replays):
    assert_replays("fixmatch", unlabelled_epochs=3, rounds=1)


@pytest.mark.parametrize("name", ["fedirm", "flexmatch", "fed-consist"])
def test_more_clients_than_lanes_and_several_with_labels(assert_replays, name):
    assert_replays(name, sizes=(11, 6, 5, 16, 7, 10, 5), labelled=[3, 5, 6], rounds=2)


def test_teachers_that_go_from_one_lane_to_another(assert_replays):
    assert_replays("rscfed", sizes=(5, 5, 5, 5), rounds=5, lr_halved_after=[], local_epochs=1)


def test_a_first_client_with_no_whole_batch(assert_replays):
    assert_replays("fedavg-upper", sizes=(3, 4, 11), rounds=1)


@pytest.mark.parametrize("model", sorted(REPLAYED_MODELS & {*MODELS, "vit-tiny"}))
def test_every_model(assert_replays, model):
    small = {"sizes": (7,), "batch_size": 3, "image_size": 32, "rounds": 1, "clip_norm": 5}
    assert_replays("central", model=model, **small)


@pytest.mark.parametrize("name", ["cbafed", "rscfed"])
def test_bfloat16(assert_replays, name):
    assert_replays(name, precision="bfloat16", rounds=2)


@pytest.mark.parametrize("gpu", ["real"], indirect=True)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", ["cbafed", "fed-consist", "fedirm", "rscfed"])
def test_the_papers_model_on_lanes_that_really_overlap(assert_replays, name, precision):
    sizes = (700, 400, 300, 450, 330, 520, 280)
    papers = {"model": "resnet18", "image_size": 32, "batch_size": 64, "lr": 0.01}
    assert_replays(name, sizes=sizes, precision=precision, **papers)


def test_reflected_margins_on_data_too_large_to_keep_enlarged(assert_replays, monkeypatch):
    monkeypatch.setattr(images, "KEPT_BYTES", 0)
    assert_replays("fedavg-upper", margin_by="reflection", crop_margin=2, rounds=2)


@pytest.mark.parametrize("name", ["fedavg-upper", "fed-consist"])
def test_a_turn_adds_up_the_same_steps_and_loss(gpu, name):
    def totals():
        chosen, options = tiny.case(name, device=gpu, **HALVED)
        run = tiny.begun(chosen, **options)
        run.player.play([0, 1, 2])
        traces = [turn.trace for turn in run.dispatcher.turns]
        return [(int(trace.steps), float(trace.loss)) for trace in traces]

    assert totals() == unreplayed(totals)


def test_the_loss_is_the_sum_over_the_steps(gpu):
    run = tiny.begun(device=gpu, **HALVED)
    run.server.train([1])
    batch_losses = [losses.mean() for losses in run.server.feedback()[1].losses()]
    assert len(batch_losses) == 20 // 5
    [turn] = run.dispatcher.turns
    assert float(turn.trace.loss) == pytest.approx(sum(batch_losses), rel=1e-5)


class Planted(nn.Linear):
    """It does what no model of ours does, under the name of one of them."""

    def __init__(self, shape, classes, fault):
        super().__init__(shape[1] * shape[2], classes)
        self.fault = fault

    def forward(self, images):
        logits = super().forward(images.flatten(1))
        return self.fault(logits) if self.training else logits


def test_a_stale_value_is_caught_and_the_run_goes_on_without_replaying(gpu, capsys):
    calls = itertools.count()

    def planted(shape, classes):
        return Planted(shape, classes, lambda logits: logits * (1 + 0.5 * (next(calls) < 4)))

    run = tiny.finished(build=planted, device=gpu, **HALVED)
    assert capsys.readouterr().out.count("a replayed step differed from an ordinary one") == 1
    expected = unreplayed(lambda: tiny.finished(build=planted, device=gpu, **HALVED))
    assert outcome(run) == outcome(expected)


@pytest.mark.parametrize("failing_pass", [6, 7, 8, 9])  # while recording, or while checking
def test_a_run_with_no_memory_for_a_graph_goes_on_without_one(gpu, capsys, failing_pass):
    passes = itertools.count()

    def run_out_once(*_):
        if next(passes) == failing_pass:
            raise torch.OutOfMemoryError

    def finished():
        chosen, options = tiny.case("fed-consist", device=gpu, **HALVED)
        run = tiny.begun(chosen, **options | {"sizes": (4, 20), "rounds": 1})
        run.backend.copies.model.register_forward_pre_hook(run_out_once)
        run.server.take_turns([1], partial(chosen.update, run.server))
        return tiny.finish(run)

    run = finished()
    assert "too little memory" in capsys.readouterr().out
    assert outcome(run) == outcome(unreplayed(finished))


def test_clients_take_their_replayed_steps_in_turn(gpu):
    run, order = tiny.begun(device=gpu, **HALVED), []

    def work(client):
        step = BatchStep(cross_entropy_step, client.view(0), client.labels)
        order.extend(client.id for _ in client.steps(step, 0))
        return client.id

    assert run.server.take_turns([0, 1], work) == [0, 1]
    assert order == [1, 0, 1, 0, 1, 0, 1]  # of 12 and of 20 images


def live_graphs():
    return sum(type(each) is torch.cuda.CUDAGraph for each in gc.get_objects())


@pytest.mark.parametrize(
    ("name", "clients", "graphs"), [("random", 4, 4), ("random", 9, 4), ("fedirm", 9, 4)]
)
def test_graphs_are_as_many_as_lanes_and_go_with_their_run(gpu, name, clients, graphs):
    gc.collect()
    before, counts = live_graphs(), []
    options = tiny.SEMI | {"labelled": [0] if name == "fedirm" else None, "sizes": (8,) * clients}
    options |= {"rounds": 4, "lr_halved_after": [1, 2], "local_epochs": 3, "device": gpu}
    with no_garbage_collection():
        run = tiny.begun(tiny.component(name), **options)
        while not run.done:
            run.advance()
            counts.append(live_graphs() - before)
        del run
        assert live_graphs() == before
    assert counts == [graphs] * 4


def test_nothing_is_recorded_if_no_client_has_a_whole_batch(gpu):
    run = tiny.finished(device=gpu, **HALVED | {"batch_size": 21})
    assert isinstance(run.backend, ReplayingBackend)
    assert not run.backend.replays.graphs


class Own(Method):
    pass


class OwnSelector(Uniform):
    pass


@pytest.mark.parametrize(
    ("settings", "component"),
    [
        ({"fast_paths": False}, Method()),
        ({"client_optimiser": "adam"}, Method()),
        ({"model": "timm/resnet18"}, Method()),
        ({"model": "mine.py:cnn"}, Method()),
        ({}, Own()),
        ({}, OwnSelector()),
        ({}, tiny.optimiser("fedprox")),
        ({}, tiny.optimiser("scaffold")),
    ],
)
def test_what_a_graph_would_miss_takes_the_general_path(settings, component):
    assert is_replayed(Training(model="cnn"), [Method(), Uniform(), Optimiser()])
    assert not is_replayed(Training(**{"model": "cnn"} | settings), [component])


@pytest.mark.parametrize("model", [*MODELS, "vit-tiny"])
def test_a_model_of_ours_is_replayed_unless_it_draws_random_numbers(model):
    network = tiny.builder(model)((3, 32, 32), 10)
    before = torch.get_rng_state()
    network(torch.ones(2, 3, 32, 32))
    assert (model in REPLAYED_MODELS) == torch.equal(torch.get_rng_state(), before)
