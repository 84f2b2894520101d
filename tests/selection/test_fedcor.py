import by_hand
import numpy as np
import pytest
import tiny
import torch
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from fedrepro.selection import gp
from fedrepro.selection.fedcor import probe

STUDY = {"sizes": (10, 12, 9, 11, 14, 8), "held_out": 2, "clients_per_round": 2}
SHORT = {"warmup_rounds": 3, "warmup_steps": 4, "refit_every": 4, "refit_steps": 2}
# By round and client: the loss change that the round brings, and the one that a probe would find.
CHANGES, PROBED = np.random.default_rng(0).integers(-32, 32, (2, 32, 3)) / 64


def fedcor(name="fedcor", **settings):
    return tiny.component(name, **SHORT | settings)


class Scripted:
    """A server of three clients, whose losses follow CHANGES and PROBED."""

    clients, shares, round = 3, np.array([0.5, 0.3, 0.2]), 0

    def rng(self, purpose):
        return np.random.default_rng(self.round)

    def trial(self, cohort):
        return PROBED[self.round]

    def client_losses(self, weights=0):
        return 9 + CHANGES[: self.round + 1].sum(0) + weights


def fits(selector, rounds):
    """The embeddings before and after each round that changes them."""
    server, found = Scripted(), {}
    selector.start(server)
    for server.round in range(1, rounds + 1):
        before = selector.embeddings.copy()
        selector.observe(server, selector.select(server, 2))
        if (selector.embeddings != before).any():
            found[server.round] = before, selector.embeddings.copy()
    return found


def assert_fitted(fit, samples, weights, steps, noise=0.01, lr=0.01):
    before, after = fit
    assert_allclose(after, gp.fit_embeddings(before, samples, weights, steps, noise, lr), atol=1e-7)


def test_defaults_follow_the_published_schedule():
    found = fits(tiny.component("fedcor"), 31)
    assert list(found) == [*range(1, 16), 20, 30]
    assert found[1][0].shape == (15, 3)
    assert_fitted(found[1], CHANGES[1], [1], 150)
    assert_fitted(found[3], CHANGES[1:4], [0.64, 0.8, 1], 150)
    assert_fitted(found[15], CHANGES[5:16], 0.8 ** np.arange(10, -1, -1), 150)
    assert_fitted(found[20], [CHANGES[15], PROBED[20]], [0.8**5, 1], 100)
    assert_fitted(found[30], PROBED[[20, 30]], [0.8**10, 1], 100)


def test_null_histories_keep_every_sample():
    found = fits(fedcor(warmup_history=None, history=None, discount=0.5), 8)
    assert_fitted(found[8], [*CHANGES[1:4], *PROBED[[4, 8]]], 1 / np.array([128, 64, 32, 16, 1]), 2)


def test_a_history_of_zero_fits_the_latest_sample_alone():
    found = fits(fedcor(warmup_history=0, history=0, noise=0.5, fit_lr=0.1), 4)
    assert_fitted(found[3], CHANGES[3], [1], 4, noise=0.5, lr=0.1)
    assert_fitted(found[4], PROBED[4], [1], 2, noise=0.5, lr=0.1)


def test_never_fits_only_in_the_warmup():
    assert list(fits(fedcor(refit_every="never"), 12)) == [1, 2, 3]


def test_the_2023_form_fits_once_centres_and_forgets_by_age():
    settings = tiny.component("fedcor-2023").settings
    assert (settings.warmup_steps, settings.max_age, settings.discount) == (1000, 100, 0.95)
    found = fits(fedcor("fedcor-2023", max_age=6, discount=0.5), 8)
    assert list(found) == [3, 4, 8]
    first, last = CHANGES[1:4], np.array([CHANGES[3], PROBED[4], PROBED[8]])
    assert_fitted(found[3], first - [1, 2, 4] @ first / 7, [1 / 4, 1 / 2, 1], 4)
    assert_fitted(found[8], last - [1, 2, 32] @ last / 35, [1 / 32, 1 / 16, 1], 2)


@pytest.mark.parametrize(
    ("refit_every", "expected"),
    [
        ("never", [[0, 1], [0, 2], [1, 0], [2, 1], [0, 2], [1, 0], [2, 1], [0, 2]]),
        (4, [[0, 1], [0, 2], [1, 0], [0, 1], [0, 2], [1, 0], [2, 1], [0, 1]]),
    ],
)
def test_annealing_counts_selections_since_the_last_fit(refit_every, expected):
    # Independent clients score their share, halved for each selection. From round 2 on, that is
    # (0.5, 0.3, 0.2), (0.25, 0.15, 0.2), (0.125, 0.15, 0.1), (0.0625, 0.075, 0.1), and so on.
    selector = fedcor(warmup_rounds=1, anneal=0.5, refit_every=refit_every, fit_lr=1e-9)
    server, picks = Scripted(), []
    selector.start(server)
    selector.embeddings = np.eye(3)
    for server.round in range(1, 10):
        picks.append(selector.select(server, 2).tolist())
        selector.observe(server, picks[-1])
    assert picks[1:] == expected


def test_the_warmup_is_rand():
    rand, warmup = (tiny.finished(each, rounds=3, **STUDY) for each in (None, fedcor()))
    assert tiny.identical(warmup.server.weights, rand.server.weights)


def test_a_probe_measures_the_loss_changes_of_a_trial_model():
    # The trial's w is lr × (3/4 − 1/2) = ln 2, so class 0 goes from 1/2 to 2/3.
    clients = [(0, (50, 50))] * 3, [(1, (50, 50))]
    run = by_hand.run(None, *clients, labelled=None, learns=True, lr=4 * np.log(2))
    assert_allclose(probe(run.server, 2, 1), np.log([[3 / 4, 3 / 2]]), rtol=1e-5)


def test_a_probe_leaves_no_trace():
    options = STUDY | {"rounds": 4, "momentum": 0.9}
    probed, unprobed = (tiny.finished(fedcor(refit_every=n), **options).state for n in (4, "never"))
    assert tiny.identical(probed.weights, unprobed.weights)
    torch.testing.assert_close(probed.velocities, unprobed.velocities, rtol=0, atol=0)
    assert_array_equal(probed.history.selections, unprobed.history.selections)


def test_probes_and_loss_reports_are_counted():
    run = tiny.finished(fedcor(), rounds=5, **STUDY)
    assert tiny.column(run, "client_trainings") == [0, 2, 2, 2, 4, 2]
    assert tiny.column(run, "loss_reports") == [6, 6, 6, 6, 12, 0]


@pytest.mark.parametrize("name", ["fedcor", "fedcor-2023"])
@pytest.mark.parametrize("changes", [{}, {"anneal": 0.1}, {"refit_every": 2, "history": 3}])
def test_continuing_a_shared_warmup_equals_the_unbroken_run(tmp_path, name, changes):
    rounds, shared = fedcor(name, **changes).shared_start()
    assert (rounds, shared) == fedcor(name).shared_start()
    warmup = tiny.finished(tiny.component(name, **shared.model_dump()), rounds=rounds, **STUDY)
    continued = tiny.run(fedcor(name, **changes), rounds=9, **STUDY)
    continued.begin(tiny.stored(warmup, tmp_path))
    assert continued.server.round == 3
    unbroken = tiny.finished(fedcor(name, **changes), rounds=9, **STUDY)
    assert tiny.identical(tiny.finish(continued).server.weights, unbroken.server.weights)
    assert_equal(continued.state.history.rows, unbroken.state.history.rows)
    assert_equal(continued.details(), unbroken.details())


def test_a_setting_of_the_warmup_gives_another_shared_start():
    assert fedcor(discount=0.5).shared_start() != fedcor().shared_start()
