from itertools import permutations

import numpy as np
import pytest
import tiny
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from fedrepro.errors import InputError
from fedrepro.selection import gaussian_check
from fedrepro.selection.afl import softmax_sample


class Reports:
    """A server whose clients report given losses."""

    def __init__(self, losses, sizes=None):
        self.losses, self.clients, self.asked = np.array(losses, float), len(losses), []
        self.sizes = np.ones(self.clients) if sizes is None else np.array(sizes)
        self.shares = self.sizes / self.sizes.sum()
        self.generator = np.random.default_rng(0)

    def rng(self, purpose=None):
        return self.generator

    def client_losses(self, clients=None):
        self.asked.append(clients)
        return self.losses.copy() if clients is None else self.losses[clients]


def cohorts(selector, server, count, draws):
    selector.start(server)
    found = np.array([selector.select(server, count) for _ in range(draws)])
    assert (np.diff(np.sort(found)) > 0).all()
    return found


def frequencies(found, clients):
    return np.bincount(np.ravel(found), minlength=clients) / len(found)


def inclusion(weights):
    """Each client's chance to be among two successive draws without replacement."""
    p, chance = np.divide(weights, np.sum(weights)), np.zeros(len(weights))
    for first, second in permutations(range(len(p)), 2):
        chance[[first, second]] += p[first] * p[second] / (1 - p[first])
    return chance


def test_rand_ignores_sizes_and_asks_for_no_loss():
    server = Reports(range(5), sizes=[1, 1, 1, 1, 50])
    assert_allclose(frequencies(cohorts(tiny.part("random"), server, 2, 2000), 5), 0.4, atol=0.04)
    assert server.asked == []


@pytest.mark.parametrize(("candidates", "asked"), [(None, 6), (4, 4), (20, 20)])
def test_powd_asks_d_clients_and_keeps_the_highest_losses(candidates, asked):
    server = Reports(np.arange(20) * 7 % 20)
    found = cohorts(tiny.part("powd", candidates=candidates), server, 3, 10)
    for cohort, polled in zip(found, server.asked, strict=True):
        assert len(set(polled)) == len(polled) == asked
        assert set(cohort) == set(sorted(polled, key=server.losses.__getitem__)[-3:])


def test_powd_draws_candidates_by_size():
    server = Reports(range(4), sizes=[1, 2, 3, 10])
    cohorts(tiny.part("powd"), server, 1, 2000)
    assert_allclose(frequencies(server.asked, 4), inclusion([1, 2, 3, 10]), atol=0.035)


@pytest.mark.parametrize("candidates", [1, 5])
def test_powd_refuses_candidates_outside_the_cohort_and_the_clients(candidates):
    with pytest.raises(InputError, match=f"candidates: {candidates}"):
        tiny.run(tiny.part("powd", candidates=candidates), clients_per_round=2)


@pytest.mark.parametrize(
    ("name", "reports"), [("random", [0, 0, 0]), ("powd", [0, 4, 4]), ("afl", [6, 2, 2])]
)
def test_each_selector_pays_only_for_what_it_asks(name, reports):
    selector, options = tiny.case(name, rounds=2)
    run = tiny.finished(selector, **options)
    assert tiny.column(run, "loss_reports") == reports
    assert tiny.column(run, "client_trainings") == [0, 2, 2]


def test_softmax_sampling_is_successive_draws():
    rng, weights = np.random.default_rng(0), [1, 2, 3, 10]
    found = [softmax_sample(4000 + np.log(weights), 2, rng) for _ in range(3000)]
    assert_allclose(frequencies(found, 4), inclusion(weights), atol=0.03)


def test_afl_draws_from_the_top_quarter_by_value_and_fills_up_from_all():
    # The values are 100 and 200 for the last two, although their losses are the lowest.
    server = Reports([60] * 6 + [10, 50], sizes=[1] * 6 + [100, 16])
    top = 1 / (1 + np.exp(-1))
    by_value = np.array([0] * 6 + [1 - top, top])
    found = cohorts(tiny.part("afl"), server, 2, 2500)
    assert_allclose(frequencies(found, 8), by_value + (1 - by_value) / 7, atol=0.03)


@pytest.mark.parametrize(
    ("by_value", "count", "valued"), [(0.9, 5, 4), (0.9, 10, 9), (0.58, 50, 29)]
)
def test_afl_draws_the_floor_of_its_share_by_value(by_value, count, valued):
    server = Reports(np.arange(1000) * 4000.0)
    found = cohorts(tiny.part("afl", by_value=by_value), server, count, 20)
    always = np.flatnonzero(frequencies(found, 1000) == 1)
    assert always.tolist() == list(range(1000 - valued, 1000))


def test_afl_survives_a_loss_of_4000():
    server = Reports([1] * 7 + [4000], sizes=[600] * 8)
    with np.errstate(all="raise"):
        assert frequencies(cohorts(tiny.part("afl"), server, 2, 20), 8)[7] == 1


def test_afl_refreshes_only_the_selected_on_the_model_that_they_receive():
    afl, options = tiny.case("afl", rounds=2)
    run = tiny.begun(afl, **options)
    first = run.server.client_losses()
    run.advance()
    received, before = run.server.client_losses(), run.state.history.selections.copy()
    run.advance()
    losses = np.where(run.state.history.selections > before, received, first)
    assert_allclose(afl.values, np.sqrt(options["sizes"]) * losses, rtol=1e-5)


def test_first_component_is_scikit_learns():
    samples = np.random.default_rng(0).normal(3, [1, 5, 2], (40, 3))
    expected = PCA(1).fit_transform(samples)[:, 0]
    found = gaussian_check.first_component(samples)
    assert_allclose(found * np.sign(found @ expected), expected, atol=1e-9)


def test_gaussian_check_averages_subsets_from_the_end_of_fedcors_warmup(monkeypatch):
    check, options = tiny.case("gaussian-check", rounds=2, averaging="equal")
    run = tiny.finished(check, **options)
    warmup = tiny.finished(tiny.case("fedcor")[0], **options).server
    trainings = tiny.spy(monkeypatch, run.server, "train")
    samples = tiny.spy(monkeypatch, gaussian_check, "first_component")
    assert run.details()["loss_change_component"].shape == (10,)
    assert tiny.identical(run.server.weights, warmup.weights)
    [(_, trained)], [((changes,), _)] = trainings, samples
    possible = [
        warmup.client_losses(weights=tiny.blend(pair, [1, 1])) - warmup.client_losses()
        for pair in permutations(trained, 2)
    ]
    assert len(trained) == 6
    assert np.abs(changes[:, None] - possible).max(2).min(1).max() < 1e-5
    assert len(np.unique(changes, axis=0)) > 3
