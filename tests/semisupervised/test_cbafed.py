from statistics import stdev

import numpy as np
import pytest
import tiny
import torch
from numpy.testing import assert_allclose

from fedrepro.engine.client import Client
from fedrepro.semisupervised.base import SemiSupervised
from fedrepro.semisupervised.connection import connect

SIZES = tiny.SEMI["sizes"]


def connected_epochs(naive, turns, alpha=0.8):
    """Train on each (client, epoch). Epochs 6, 11, … mix, and the first anchor follows epoch 1."""
    anchor = None
    for number, (client, epoch) in enumerate(turns, 1):
        naive.epoch(client, epoch)
        if number in (6, 11):
            naive.load(tiny.blend([anchor, naive.weights()], [alpha, 1 - alpha]))
        if number in (1, 6, 11):
            anchor = naive.weights()
    return naive.weights()


def test_the_connection_by_hand():
    weights, anchor, seen = {"w": torch.tensor(0.0)}, None, []
    for step in range(1, 13):
        weights, anchor = connect(step, {"w": weights["w"] + 1}, anchor, 0.8, 5)
        seen.append(float(weights["w"]))
    assert_allclose(seen, [1, 2, 3, 4, 5, 2, 3, 4, 5, 6, 3, 4], rtol=1e-6)


@pytest.mark.parametrize(
    ("switches", "mixed"),
    [({}, True), ({"local_connection": False}, True), ({"server_connection": False}, False)],
)
def test_the_server_mixes_after_rounds_6_and_11(monkeypatch, switches, mixed):
    def add_one(self, server, cohort):
        return {name: tensor + 1 for name, tensor in server.weights.items()}

    run = tiny.begun(tiny.part("cbafed", **switches), rounds=12, labelled=[0])
    monkeypatch.setattr(SemiSupervised, "round", add_one)
    first, seen = run.server.weights["1.bias"][0], []
    while not run.done:
        run.advance()
        seen.append(float(run.server.weights["1.bias"][0] - first))
    expected = [1, 2, 3, 4, 5, 3, 4, 5, 6, 7, 5.5, 6.5] if mixed else range(1, 13)
    assert_allclose(seen, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("switches", "alpha"),
    [({}, 0.8), ({"server_connection": False}, 0.8), ({"local_connection": False}, 0)],
)
def test_a_labelled_client_mixes_after_epochs_6_and_11_of_every_round(switches, alpha):
    options = tiny.SEMI | {"sizes": (8,), "local_epochs": 11, "rounds": 2, "lr": 0.005}
    run = tiny.begun(tiny.part("cbafed", **switches), **options)
    naive = tiny.Naive(run, 0.005)
    for round in (1, 2):
        client = tiny.turn(run, 0, round)
        expected = connected_epochs(naive, [(client, epoch) for epoch in range(11)], alpha)
        run.advance()
        tiny.assert_close(run.server.weights, expected)


@pytest.mark.parametrize(("name", "alpha"), [("fedavg-residual", 0.8), ("fedavg-lower", 0)])
def test_one_labelled_client_warms_up_in_one_long_round(name, alpha):
    options = tiny.SEMI | {"sizes": (9, 8), "labelled": [1], "warmup_epochs": 11, "lr": 0.005}
    start = tiny.begun(tiny.part(name).warmup(), **options)
    turns = [(tiny.turn(start, 1, epoch), 0) for epoch in range(1, 12)]
    expected = connected_epochs(tiny.Naive(start, 0.005), turns, alpha)
    run = tiny.finished(tiny.part(name), rounds=5, **options)
    tiny.assert_close(run.server.weights, expected)
    rows = [(row["phase"], row["round"]) for row in run.state.history.rows]
    assert rows == [("warmup", epoch) for epoch in range(12)]


@pytest.mark.parametrize(("name", "alpha"), [("fedavg-residual", 0.8), ("fedavg-lower", 0)])
def test_two_labelled_clients_warm_up_in_rounds_averaged_by_size(name, alpha):
    options = {"sizes": (4, 9, 8), "labelled": [0, 2], "lr": 0.01, "momentum": 0.5}
    warmup = tiny.part(name).warmup()
    run = tiny.begun(warmup, warmup_epochs=36, warmup_round_epochs=6, **options)
    naives, history = {id: tiny.Naive(run, 0.01) for id in (0, 2)}, [run.server.weights]
    for round in range(1, 7):
        models = [
            connected_epochs(
                naive.load(history[-1]), [(tiny.turn(run, id, round), e) for e in range(6)], alpha
            )
            for id, naive in naives.items()
        ]
        history.append(tiny.blend(models, [4, 8]))
    expected = tiny.blend([history[1], history[6]], [alpha, 1 - alpha])
    tiny.assert_close(tiny.finish(run).server.weights, expected)


@pytest.mark.parametrize(("epochs", "rounds"), [(3, [3]), (22, [11, 11]), (25, [11, 11, 3])])
def test_two_labelled_clients_warm_up_for_exactly_the_stated_epochs(monkeypatch, epochs, rounds):
    calls = tiny.spy(monkeypatch, Client, "train_epoch")
    options = {"sizes": (4, 4, 4), "labelled": [0, 1], "warmup_epochs": epochs}
    run = tiny.finished(tiny.part("cbafed").warmup(), **options)
    trained = [epoch for (client, epoch, *_), _ in calls if client.id == 0]
    assert trained == [epoch for length in rounds for epoch in range(length)]
    assert run.state.history.rows[-1]["round"] == epochs


def test_only_cbafed_and_fedavg_plus_warm_up_with_the_connection():
    plain, connected = (tiny.part(n).warmup().settings for n in ("fedavg-lower", "fedavg-residual"))
    assert (plain.local_connection, connected.local_connection) == (False, True)
    assert tiny.part("cbafed", server_connection=False).warmup().settings == connected
    assert tiny.part("cbafed", local_connection=False, local_alpha=0.1).warmup().settings == plain
    for name in ("fed-consist", "fed-consist-fixed", "fedirm", "rscfed", "pseudo-label"):
        assert tiny.part(name).warmup().settings == plain


def label(probabilities, thresholds, rare):
    first, second = np.argsort(probabilities)[::-1][:2]
    if probabilities[first] > thresholds[first]:
        return first
    return second if rare[second] else -1


@pytest.mark.parametrize(
    "changes", [{}, {"tail_classes": False}, {"balanced_thresholds": False, "labelled_weight": 10}]
)
def test_two_rounds_equal_the_description(changes):
    truth = np.r_[[0, 1] * 11, 2, 2, np.arange(48) % 3]
    settings = {"base_threshold": 0.6, "max_threshold": 0.66, "fixed_threshold": 0.63} | changes
    options = tiny.SEMI | {"prepared": tiny.data(labels=truth), "unlabelled_epochs": 2}
    run = tiny.begun(tiny.part("cbafed", **settings), rounds=2, **options)
    naives = [tiny.Naive(run, lr) for lr in (0.03, 0.02, 0.02, 0.02)]
    counts, all_tails = np.array([11, 11, 2]), 0
    for round in (1, 2):
        scaled = counts / counts.sum() * 3 / 10
        thresholds = np.minimum(scaled + 0.6 - stdev(scaled), 0.66)
        thresholds = [0.63] * 3 if "balanced_thresholds" in changes else thresholds
        rare = (scaled < 0.03) & ("tail_classes" not in changes)
        models = [naives[0].load(run.server.weights).epochs(tiny.turn(run, 0, round))]
        importance, pseudo, tails = [24 * changes.get("labelled_weight", 1)], [], 0
        for id in (1, 2, 3):
            client, naive = tiny.turn(run, id, round), naives[id].load(run.server.weights)
            images = client.view(0)[:]
            rows = naive.predict(images).numpy()
            labels = np.array([label(row, thresholds, rare) for row in rows])
            for epoch in (0, 1):
                naive.epoch(client, epoch, torch.tensor(labels), images)
            models.append(naive.weights())
            importance.append((labels >= 0).sum())
            tails += ((labels >= 0) & (labels != rows.argmax(1))).sum()
            pseudo += labels.tolist()
        run.advance()
        pseudo, row = np.array(pseudo), run.state.history.rows[-1]
        kept = pseudo >= 0
        counts = np.array([11, 11, 2]) + np.bincount(pseudo[kept], minlength=3)
        assert kept.any() and (round == 2 or not kept.all())
        tiny.assert_close(run.server.weights, tiny.blend(models, importance))
        assert_allclose(run.details()["thresholds"][-1], thresholds, rtol=1e-6)
        assert row["tail_images"] == tails
        assert row["pseudo_share"] == kept.mean()
        assert row["pseudo_precision"] == (pseudo == truth[24:])[kept].mean()
        all_tails += tails
    assert (all_tails > 0) == ("tail_classes" not in changes)


def test_100_classes_each_get_a_threshold():
    options = {"sizes": (200, 20), "labelled": [0], "prepared": tiny.data(220, 100)}
    run = tiny.finished(tiny.part("cbafed"), **options)
    assert_allclose(run.details()["thresholds"], np.full((1, 100), 0.94), rtol=1e-6)


NOBODY_PASSES = [
    ("cbafed", {"balanced_thresholds": False, "fixed_threshold": 1, "tail_classes": False}),
    *[("pseudo-label", {"threshold": 1, "labelling": each}) for each in ("fixed", "per-batch")],
]


@pytest.mark.parametrize(("name", "settings"), NOBODY_PASSES)
def test_when_no_image_passes_the_labelled_client_has_all_the_weight(name, settings):
    run = tiny.begun(tiny.part(name, **settings), **tiny.SEMI)
    expected = tiny.Naive(run, 0.03).epochs(tiny.turn(run, 0))
    tiny.assert_close(tiny.finish(run).server.weights, expected)
    assert run.state.history.rows[-1]["pseudo_share"] == 0


@pytest.mark.parametrize(("name", "settings"), NOBODY_PASSES)
def test_a_cohort_that_keeps_nothing_leaves_the_model_and_the_run_goes_on(name, settings):
    run = tiny.begun(tiny.part(name, **settings), rounds=2, **tiny.SEMI)
    run.selector.select = lambda server, count: [1, 2]
    run.count, before = 2, run.server.weights
    assert tiny.identical(tiny.finish(run).server.weights, before)
    assert (run.server.round, run.state.diverged_round) == (2, None)


def test_the_upper_bound_is_one_epoch_of_fedavg_with_every_label(monkeypatch):
    run = tiny.begun(tiny.part("fedavg-upper"), local_epochs=11, **tiny.SEMI)
    assert tiny.identical(run.server.weights, tiny.run(**tiny.SEMI).server.weights)
    models = [tiny.Naive(run, 0.03).epoch(tiny.turn(run, id), 0).weights() for id in range(4)]
    epochs = tiny.spy(monkeypatch, Client, "train_epoch")
    tiny.assert_close(tiny.finish(run).server.weights, tiny.blend(models, SIZES))
    assert len(epochs) == 4
