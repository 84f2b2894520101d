import by_hand
import numpy as np
import pytest
import tiny
import torch
from by_hand import ADDS_A_FIFTH, ADDS_ONE
from numpy.testing import assert_allclose

from fedrepro.semisupervised.connection import connect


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
def test_the_server_mixes_after_rounds_6_and_11(switches, mixed):
    # The first anchor is the starting model: (0 + 6) / 2 = 3, then (3 + 8) / 2 = 5.5.
    expected = [1, 2, 3, 4, 5, 3, 4, 5, 6, 7, 5.5, 6.5] if mixed else range(1, 13)
    run = by_hand.run(tiny.component("cbafed", **switches), ADDS_ONE, rounds=12)
    assert_allclose(by_hand.weights(run), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("switches", "expected"),
    [({}, [3, 6]), ({"server_connection": False}, [3, 6]), ({"local_connection": False}, [11, 22])],
)
def test_a_labelled_client_mixes_after_epochs_6_and_11_of_every_round(switches, expected):
    # The first anchor follows epoch 1: 0.8 × 1 + 0.2 × 6 = 2, then 0.8 × 2 + 0.2 × 7 = 3.
    run = by_hand.run(tiny.component("cbafed", **switches), ADDS_ONE, local_epochs=11, rounds=2)
    assert_allclose(by_hand.weights(run), expected, rtol=1e-5)


def test_momentum_outlives_a_mix():
    # Steps of 1, 1.5 and 1.75, of which each mix leaves a fifth: 1 + 0.3 + 0.35.
    run = by_hand.run(
        tiny.component("cbafed", connect_every=1), ADDS_ONE, local_epochs=3, momentum=0.5
    )
    assert_allclose(by_hand.weights(run), [1.65], rtol=1e-5)


@pytest.mark.parametrize(("name", "expected"), [("fedavg-residual", 3), ("fedavg-lower", 11)])
def test_one_labelled_client_warms_up_in_one_long_round(name, expected):
    options = by_hand.options(ADDS_A_FIFTH, ADDS_ONE, labelled=[1], warmup_epochs=11, rounds=5)
    run = tiny.finished(tiny.component(name), **options)
    assert by_hand.weight(run) == pytest.approx(expected)
    rows = [(row["phase"], row["round"]) for row in run.state.history.rows]
    assert rows == [("warmup", epoch) for epoch in range(12)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        # An epoch adds (1 × 1 + 3 × 0.2) / 4 = 0.4.
        ("fedavg-lower", [2.4, 4.8, 7.2, 9.6, 12, 14.4]),
        # A client's mix leaves 2 of its 6 epochs. The server's is 0.8 × 0.8 + 0.2 × 4.8.
        ("fedavg-residual", [0.8, 1.6, 2.4, 3.2, 4, 1.6]),
    ],
)
def test_two_labelled_clients_warm_up_in_rounds_averaged_by_size(name, expected):
    options = {"labelled": [0, 2], "warmup_epochs": 36, "warmup_round_epochs": 6}
    run = by_hand.run(tiny.component(name).warmup(), ADDS_ONE, ADDS_ONE, ADDS_A_FIFTH, **options)
    assert_allclose(by_hand.weights(run), expected, rtol=1e-5)


@pytest.mark.parametrize("ends", [[3], [11, 22], [11, 22, 25]])
def test_two_labelled_clients_warm_up_for_exactly_the_stated_epochs(ends):
    warmup = tiny.component("fedavg-lower").warmup()
    run = by_hand.run(warmup, ADDS_ONE, ADDS_ONE, labelled=[0, 1], warmup_epochs=ends[-1])
    assert_allclose(by_hand.weights(run), ends, rtol=1e-5)
    assert [row["round"] for row in run.state.history.rows] == [0, *ends]


def test_only_cbafed_and_fedavg_plus_warm_up_with_the_connection():
    plain, connected = (
        tiny.component(n).warmup().settings for n in ("fedavg-lower", "fedavg-residual")
    )
    assert (plain.local_connection, connected.local_connection) == (False, True)
    assert tiny.component("cbafed", server_connection=False).warmup().settings == connected
    assert (
        tiny.component("cbafed", local_connection=False, local_alpha=0.1).warmup().settings == plain
    )
    for name in ("fed-consist", "fed-consist-fixed", "fedirm", "rscfed", "pseudo-label"):
        assert tiny.component(name).warmup().settings == plain


@pytest.fixture
def three_clients(monkeypatch):
    """The labelled client counts (3, 2, 1), so p̃ = (0.15, 0.1, 0.05), and class 2 is rare.

    It adds 4 × (3/6 − 0.25) = 1 a round. The others train two epochs at a rate of 1, in which
    A as class 0 adds 0.4. Under another label, B adds −0.6, C −1.2 and D −0.2.
    """
    by_hand.remove_chance(monkeypatch)
    labelled = [(label, (25, 50, 25)) for label in (0, 0, 0, 1, 1, 2)]
    a = (0, (80, 15, 5), (5, 15, 80))  # the view that was labelled is the one to train on
    b, c, d = (1, (30, 64, 6)), (2, (60, 10, 30)), (1, (10, 20, 70))

    def run(rounds=1, **changes):
        settings = {"base_threshold": 0.6, "max_threshold": 0.68, "tail_cutoff": 0.06} | changes
        options = {"lr": 4, "unlabelled_epochs": 2, "rounds": rounds}
        return by_hand.run(
            tiny.component("cbafed", **settings), labelled, [a, b, c], [d], **options
        )

    return run


def test_two_rounds_by_hand(three_clients):
    run = three_clients(rounds=2)
    # Round 1 keeps A and, wrongly, D, and takes C for the rare class: (6 + 0.4 − 1.2 − 0.2) / 9.
    # That makes the counts (4, 2, 3): no class is rare, and B passes: (6 + 0.4 − 0.6 − 0.2) / 9.
    assert_allclose(by_hand.weights(run), [5 / 9, 5 / 9 + 5.6 / 9], rtol=1e-5)
    # p̃ + 0.6 − 0.05, then (4, 2, 3) / 30 + 0.6 − 1/30. Class 0 meets the cap.
    assert_allclose(run.details()["thresholds"], [[0.68, 0.65, 0.6], [0.68, 19 / 30, 2 / 3]], 1e-6)
    assert run.details()["pseudo_counts"].tolist() == [[1, 0, 2], [1, 1, 1]]
    assert tiny.column(run, "tail_images")[1:] == [1, 0]
    assert tiny.column(run, "pseudo_share")[1:] == [3 / 4, 3 / 4]
    assert tiny.column(run, "pseudo_precision")[1:] == [2 / 3, 2 / 3]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"tail_classes": False}, 0.775),  # without C: (6 + 0.4 − 0.2) / 8
        # With B too: (6 + 0.4 − 0.6 − 1.2 − 0.2) / 10.
        ({"balanced_thresholds": False, "fixed_threshold": 0.63}, 0.44),
        ({"labelled_weight": 10}, 59 / 63),  # (60 + 0.4 − 1.2 − 0.2) / (60 + 3)
    ],
)
def test_each_switch_by_hand(three_clients, changes, expected):
    assert_allclose(by_hand.weights(three_clients(**changes)), [expected], rtol=1e-5)


def test_100_classes_each_get_a_threshold():
    options = {"sizes": (200, 20), "labelled": [0], "prepared": tiny.data(220, 100)}
    run = tiny.finished(tiny.component("cbafed"), **options)
    assert_allclose(run.details()["thresholds"], np.full((1, 100), 0.94), rtol=1e-6)


NOBODY_PASSES = [
    ("cbafed", {"balanced_thresholds": False, "fixed_threshold": 1, "tail_classes": False}),
    *[("pseudo-label", {"threshold": 1, "labelling": each}) for each in ("fixed", "per-batch")],
]


@pytest.mark.parametrize(("name", "settings"), NOBODY_PASSES)
def test_when_no_image_passes_the_labelled_client_has_all_the_weight(name, settings):
    run = by_hand.run(tiny.component(name, **settings), ADDS_ONE, ADDS_A_FIFTH)
    assert_allclose(by_hand.weights(run), [1], rtol=1e-5)
    assert run.state.history.rows[-1]["pseudo_share"] == 0


@pytest.mark.parametrize(("name", "settings"), NOBODY_PASSES)
def test_a_cohort_that_keeps_nothing_leaves_the_model_and_the_run_goes_on(name, settings):
    run = tiny.begun(tiny.component(name, **settings), rounds=2, **tiny.SEMI)
    run.selector.select = lambda server, count: [1, 2]
    run.cohort_size, before = 2, run.server.weights
    assert tiny.identical(tiny.finish(run).server.weights, before)
    assert (run.server.round, run.state.diverged_round) == (2, None)


def test_the_upper_bound_is_one_epoch_of_fedavg_with_every_label_and_no_warmup():
    options = by_hand.options(ADDS_ONE, ADDS_A_FIFTH, local_epochs=11)
    run = tiny.finished(tiny.component("fedavg-upper"), **options)
    assert by_hand.weight(run) == pytest.approx(0.4, rel=1e-5)  # (1 × 1 + 3 × 0.2) / 4
