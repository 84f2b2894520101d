import by_hand
import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose

from fedrepro.engine import hardware
from fedrepro.engine.algorithm import Method, Selector
from fedrepro.engine.training import Training
from fedrepro.engine.weights import average
from fedrepro.errors import InputError
from fedrepro.streams import stream

SIZES = (12, 20, 9, 16)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "mlp", "fast_paths": False, "averaging": "equal"},
        {"model": "mlp", "momentum": 0.9, "clip_norm": 0.3},
        {"model": "small-cnn", "momentum": 0.9, "clip_norm": 1, "crop_margin": 2, "flip": True},
    ],
)
def test_rounds_equal_torchs_sgd_with_kept_momentum_and_a_halved_rate(options):
    run = tiny.begun(rounds=3, local_epochs=2, weight_decay=0.1, lr_halved_after=(1, 2), **options)
    naives = [tiny.Naive(run, 0) for _ in SIZES]
    for round, lr in enumerate([0.05, 0.025, 0.0125], 1):
        models = []
        for id, naive in enumerate(naives):
            naive.optimiser.param_groups[0]["lr"] = lr
            models.append(naive.load(run.server.weights).epochs(tiny.turn(run, id, round)))
        run.advance()
        importance = [1] * 4 if "averaging" in options else SIZES
        tiny.assert_close(run.server.weights, tiny.blend(models, importance))


@pytest.mark.parametrize(("averaging", "step"), [("by-size", 0.4), ("equal", 0.6)])
def test_fedavg_by_hand(averaging, step):
    # One image adds 1, and three add 0.2. Then momentum makes that 1.5 times, at half the rate.
    options = {"labelled": None, "rounds": 2, "momentum": 0.5, "lr_halved_after": (1,)}
    run = by_hand.run(None, by_hand.ADDS_ONE, by_hand.ADDS_A_FIFTH, averaging=averaging, **options)
    assert_allclose(by_hand.weights(run), [step, 1.75 * step], rtol=1e-5)


def test_averages_cover_statistics_and_keep_counters_whole():
    models = [
        {"running_mean": torch.tensor([0.0]), "num_batches_tracked": torch.tensor(2)},
        {"running_mean": torch.tensor([2.0]), "num_batches_tracked": torch.tensor(7)},
    ]
    mean = average(models, [1, 3])
    assert (mean["running_mean"], mean["num_batches_tracked"]) == (1.5, 6)
    assert mean["num_batches_tracked"].dtype == torch.int64
    assert average(models)["running_mean"] == 1


def test_a_model_of_weight_zero_cannot_spoil_the_average():
    assert average([{"w": torch.tensor(np.nan)}, {"w": torch.tensor(2.0)}], [0, 5])["w"] == 2


@pytest.mark.parametrize(("model", "lengths"), [("mlp", [8, 8, 1]), ("small-cnn", [8, 8])])
def test_a_short_batch_is_kept_unless_batch_norm_would_see_one_image(model, lengths):
    client = tiny.run(model=model, sizes=(17,)).server.client(0)
    first, second = (list(client.batches(epoch)) for epoch in (0, 1))
    assert [len(batch) for batch in first] == lengths
    assert len(torch.cat(first).unique()) == sum(lengths)
    assert not torch.equal(first[0], second[0])


def test_resnet_trains_on_65_images_65_kept_labels_and_20_images():
    options = {"sizes": (65, 70, 20), "labelled": [0, 2], "batch_size": 64}
    server = tiny.run(model="resnet18", image_size=16, **options).server
    for id, labels in ((0, None), (1, torch.tensor([1] * 65 + [-1] * 5)), (2, None)):
        client = server.client(id)
        client.train_epoch(0, labels)
        assert client.model.bn1.num_batches_tracked == 1
        assert client.model.fc.weight.isfinite().all()
        assert not torch.equal(client.model.fc.weight, server.weights["fc.weight"])


def test_a_batch_without_labels_changes_neither_weights_statistics_nor_momentum():
    server = tiny.run(**tiny.SEMI).server
    client = server.client(0)
    client.train_epoch(0)
    weights, velocities = client.weights(), [each.clone() for each in server._state.velocities[0]]
    client.step_on(client.view(0)[:8], torch.full((8,), -1))
    assert tiny.identical(client.weights(), weights)
    assert all(map(torch.equal, velocities, server._state.velocities[0]))


def test_a_client_predicts_in_evaluation_mode_and_goes_on_training():
    run = tiny.run(**tiny.SEMI)
    client = run.server.client(1)
    view = client.view(0)
    torch.testing.assert_close(client.predict(view), tiny.Naive(run, 0).predict(view[:]))
    assert client.model.training


@pytest.mark.parametrize("model", ["mlp", "small-cnn"])
def test_clients_train_on_one_part_and_report_the_loss_of_the_other(model):
    run = tiny.finished(model=model, held_out=3)
    images = (torch.tensor(run.data.train_images) / 255 - 0.4) / 0.25
    losses = F.nll_loss(
        tiny.Naive(run, 0).predict(images).log(),
        torch.tensor(run.data.train_labels),
        reduction="none",
    )
    expected = np.array([losses[end - 3 : end].mean() for end in np.cumsum(SIZES)])
    assert_allclose(run.server.client_losses(), expected, rtol=1e-4)
    assert_allclose(run.server.client_losses([3, 1]), expected[[3, 1]], rtol=1e-4)
    torch.testing.assert_close(run.server.client(1).view(0)[:], images[12:29])
    assert_allclose(run.server.shares, np.divide(SIZES, 57))  # held-out images count


@pytest.mark.parametrize("name", tiny.CASES)
def test_a_rate_of_a_million_diverges_with_its_round(name):
    chosen, options = tiny.case(name, lr=1e6, weight_decay=5e-4, rounds=30, warmup_epochs=30)
    run = tiny.finished(chosen, **options)
    assert run.state.diverged_round == run.state.history.rows[-1]["round"] + 1
    assert all(np.isfinite(row["loss"]) for row in run.state.history.rows)
    assert "class_counts" in run.details()


@pytest.mark.parametrize("name", ["fedcor", "cbafed"])
def test_the_evaluation_interval_changes_no_weight(name):
    often, seldom = (
        tiny.finished(chosen, **options)
        for chosen, options in (tiny.case(name, rounds=4, evaluate_every=n) for n in (1, 3))
    )
    assert tiny.identical(often.server.weights, seldom.server.weights)
    expected = tiny.column(often, "loss")
    expected[1:3] = None, None
    assert tiny.column(seldom, "loss") == expected


def test_methods_at_one_seed_share_weights_views_and_batches():
    # With a labelled client alone, nothing else could set these methods apart.
    options = tiny.SEMI | {"sizes": (24,), "local_epochs": 2}
    first, *others = (
        tiny.finished(tiny.component(name), **options).server.weights
        for name in ("cbafed", "fedirm", "fed-consist")
    )
    assert all(tiny.identical(first, other) for other in others)


def test_another_seed_gives_other_weights_views_and_batches():
    first, other = (tiny.run(seed=seed, **tiny.SEMI).server.client(0) for seed in (1, 2))
    assert not torch.equal(first.weights()["0.weight"], other.weights()["0.weight"])
    assert not torch.equal(first.view(0)[:], other.view(0)[:])
    assert not torch.equal(next(first.batches(0)), next(other.batches(0)))


def test_a_clients_update_ignores_who_trained_before_but_differs_on_a_second_turn():
    options = {"momentum": 0.5}
    alone = tiny.run(**options).server.train([2], discard=True)[0]
    _, first, second = tiny.run(**options).server.train([0, 2, 2])
    assert tiny.identical(alone, first)
    assert not tiny.identical(first, second)


def test_every_part_of_a_place_changes_the_stream():
    places = [
        (1, "a"),
        (2, "a"),
        (1, "b"),
        (1, "a", 0),
        (1, "a", 0, 0),
        (1, "a", 0, 1),
        (1, "a", 1, 0),
    ]
    assert len({stream(*place).integers(2**62) for place in places * 2}) == len(places)


@pytest.mark.parametrize(
    ("cohort", "problem"),
    [
        ([1, 1], "duplicates"),
        ([0, 4], "from 0 to 3"),
        ([-1, 2], "from 0 to 3"),
        ([0, 1, 2], "allows only 2"),
        ([0.0, 1.0], "whole numbers"),
        ([True, False], "whole numbers"),
        (None, "whole numbers"),
    ],
)
def test_a_bad_cohort_is_reported_with_its_file(cohort, problem):
    class Mine(Selector):
        def select(self, server, count):
            return cohort

    with pytest.raises(InputError, match=rf"test_training\.py: Mine selected .*{problem}"):
        tiny.finished(Mine(), clients_per_round=2)


def test_a_round_must_end_with_weights():
    class Mine(Method):
        def round(self, server, cohort):
            return {}

    with pytest.raises(InputError, match="Mine must end a round with weights"):
        tiny.finished(Mine())


def test_impossible_counts_are_refused():
    with pytest.raises(InputError, match="clients_per_round: 5 is more than the 4"):
        tiny.run(clients_per_round=5)
    with pytest.raises(InputError, match="clients: 1"):
        tiny.run(tiny.component("central"))


@pytest.mark.parametrize("name", ["random", "cbafed", "fed-consist", "fedirm", "rscfed"])
def test_bfloat16_keeps_float32_weights_near_the_exact_ones(name):
    precisions = ["float32", "bfloat16"]
    exact, mixed = (
        tiny.finished(chosen, **options).server.weights
        for chosen, options in (tiny.case(name, precision=p, lr=0.003) for p in precisions)
    )
    assert not tiny.identical(exact, mixed)
    tiny.assert_close(exact, mixed, atol=0.02)


@pytest.fixture
def set_up(monkeypatch):
    """`hardware.set_up`, leaving this process's settings alone."""
    for name in ("keep_freed_memory", "threadpool_limits"):
        monkeypatch.setattr(hardware, name, lambda *_: None)
    for name in ("set_num_threads", "set_flush_denormal"):
        monkeypatch.setattr(torch, name, lambda _: None)
    return hardware.set_up


@pytest.mark.parametrize(
    ("flags", "precision", "warns"),
    [("avx2", "bfloat16", True), ("avx512_bf16", "bfloat16", False), ("avx2", "float32", False)],
)
def test_missing_bfloat16_hardware_is_pointed_out(
    set_up, monkeypatch, capsys, flags, precision, warns
):
    monkeypatch.setattr(hardware, "processor_facts", lambda: f"flags : {flags}\n")
    assert set_up("cpu", Training(precision=precision)) == tiny.CPU
    assert ("no bfloat16" in capsys.readouterr().out) == warns
