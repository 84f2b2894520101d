import numpy as np
import pytest
import tiny
import torch
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from fedrepro.engine.server import Server
from fedrepro.selection import gp

STUDY = {"sizes": (10, 12, 9, 11, 14, 8), "held_out": 2, "clients_per_round": 2}
SHORT = {"warmup_rounds": 3, "warmup_steps": 4, "refit_every": 4, "refit_steps": 2}


def fedcor(name="fedcor", **settings):
    return tiny.part(name, **SHORT | settings)


def fits(monkeypatch, selector, rounds):
    """For each round that fits: (start, changes, weights, steps, noise, rate) and the result."""
    calls, by_round = tiny.spy(monkeypatch, gp, "fit_embeddings"), {}
    run = tiny.begun(selector, rounds=rounds, **STUDY)
    while not run.done:
        run.advance()
        if calls:
            by_round[run.server.round] = calls.pop()
    return by_round


def test_defaults_follow_the_published_schedule(monkeypatch):
    found = fits(monkeypatch, tiny.part("fedcor"), 31)
    assert list(found) == [*range(1, 16), 20, 30]
    assert found[1][0][0].shape == (15, 6)
    for round in range(1, 16):
        assert_allclose(found[round][0][2], 0.8 ** np.arange(min(round, 11))[::-1])
        assert found[round][0][3:] == (150, 0.01, 0.01)
    assert_allclose(found[20][0][2], [0.8**5, 1])
    assert_allclose(found[30][0][2], [0.8**10, 1])
    assert found[30][0][3:] == (100, 0.01, 0.01)
    for earlier, later in [(14, 15), (15, 20), (20, 30)]:
        assert_array_equal(found[later][0][0], found[earlier][1])
        assert_array_equal(found[later][0][1][-2], found[earlier][0][1][-1])


def test_null_histories_keep_every_sample(monkeypatch):
    found = fits(monkeypatch, fedcor(warmup_history=None, history=None), 8)
    assert_allclose(found[8][0][2], 0.8 ** np.array([7, 6, 5, 4, 0]))


def test_a_history_of_zero_fits_the_latest_sample_alone(monkeypatch):
    found = fits(monkeypatch, fedcor(warmup_history=0, history=0), 4)
    assert [len(arguments[1]) for arguments, _ in found.values()] == [1, 1, 1, 1]


def test_warmup_is_rand_and_samples_losses_after_minus_before(monkeypatch):
    rand, losses = tiny.begun(rounds=3, **STUDY), []
    for _ in range(3):
        losses.append(rand.server.client_losses())
        rand.advance()
    expected = np.diff([*losses, rand.server.client_losses()], axis=0)
    assert_array_equal(fits(monkeypatch, fedcor(), 3)[3][0][1], expected)


def test_a_probe_measures_a_trial_model_and_leaves_no_trace(monkeypatch):
    options = STUDY | {"rounds": 4, "momentum": 0.9}
    unprobed = tiny.finished(fedcor(refit_every="never"), **options).server
    trials = tiny.spy(monkeypatch, Server, "fedavg")
    run = tiny.finished(fedcor(), **options)
    server, trial = run.server, trials[-1][1]
    assert len(trials) == 5
    assert not tiny.identical(trial, server.weights)
    assert tiny.identical(server.weights, unprobed.weights)
    torch.testing.assert_close(server._state.velocities, unprobed._state.velocities, rtol=0, atol=0)
    assert run.state.history.selections.sum() == 8
    expected = server.client_losses(weights=trial) - server.client_losses()
    assert_array_equal(run.selector.samples[-1][1], expected)


@pytest.mark.parametrize(("refit_every", "resets"), [(4, {4, 8}), ("never", set())])
def test_annealing_counts_selections_since_the_last_fit(monkeypatch, refit_every, resets):
    calls = tiny.spy(monkeypatch, gp, "select_clients")
    tiny.finished(fedcor(anneal=0.5, refit_every=refit_every), rounds=10, **STUDY)
    assert len(calls) == 7
    times = np.zeros(6)
    for round, ((_, shares, _, penalties, _), picks) in enumerate(calls, 4):
        assert_allclose(shares, np.array(STUDY["sizes"]) / 64)
        assert_allclose(penalties, 0.5**times)
        times[picks] += 1
        times *= round not in resets


def test_never_fits_only_in_the_warmup(monkeypatch):
    assert list(fits(monkeypatch, fedcor(refit_every="never"), 12)) == [1, 2, 3]


def test_the_2023_form_fits_once_centres_and_forgets_by_age(monkeypatch):
    settings = tiny.part("fedcor-2023").settings
    assert (settings.warmup_steps, settings.max_age, settings.discount) == (1000, 100, 0.95)
    raw = fits(monkeypatch, fedcor(), 3)[3][0][1]
    found = fits(monkeypatch, fedcor("fedcor-2023", max_age=6), 8)
    assert list(found) == [3, 4, 8]
    weights = np.array([0.95**2, 0.95, 1])
    assert_allclose(found[3][0][1], raw - weights @ raw / weights.sum())
    assert_allclose(found[8][0][2], 0.95 ** np.array([5, 4, 0]))


def test_probes_and_loss_reports_are_counted():
    run = tiny.finished(fedcor(), rounds=5, **STUDY)
    assert tiny.column(run, "client_trainings") == [0, 2, 2, 2, 4, 2]
    assert tiny.column(run, "loss_reports") == [6, 6, 6, 6, 12, 0]


@pytest.mark.parametrize("name", ["fedcor", "fedcor-2023"])
@pytest.mark.parametrize("changes", [{}, {"anneal": 0.1}, {"refit_every": 2, "history": 3}])
def test_continuing_a_shared_warmup_equals_the_unbroken_run(tmp_path, name, changes):
    rounds, shared = fedcor(name, **changes).shared_start()
    assert (rounds, shared) == fedcor(name).shared_start()
    warmup = tiny.finished(tiny.part(name, **shared.model_dump()), rounds=rounds, **STUDY)
    continued = tiny.run(fedcor(name, **changes), rounds=9, **STUDY)
    continued.begin(tiny.stored(warmup, tmp_path))
    assert continued.server.round == 3
    unbroken = tiny.finished(fedcor(name, **changes), rounds=9, **STUDY)
    assert tiny.identical(tiny.finish(continued).server.weights, unbroken.server.weights)
    assert_equal(continued.state.history.rows, unbroken.state.history.rows)
    assert_equal(continued.details(), unbroken.details())


def test_a_setting_of_the_warmup_gives_another_shared_start():
    assert fedcor(discount=0.5).shared_start() != fedcor().shared_start()
