"""Clustered sampling, DivFL, Oort and HiCS-FL, on examples that were worked out apart from them."""

import by_hand
import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose

from fedrepro import Selector
from fedrepro.errors import InputError
from fedrepro.selection import clustered, divfl, hics, oort, similarity


def products(vectors):
    return np.array(vectors, float) @ np.array(vectors, float).T


def cohorts(name, rounds, sizes=(10, 12, 9, 11, 14, 8, 13), count=3, **settings):
    run = tiny.begun(
        tiny.component(name, **settings), sizes=sizes, clients_per_round=count, rounds=rounds
    )
    found = []
    while not run.done:
        before = run.state.history.selections.copy()
        run.advance()
        found.append(np.flatnonzero(run.state.history.selections - before).tolist())
    return run, found


def test_urns_by_size():
    urns = clustered.urns_by_size(np.array([10, 40, 30, 20]), 2)
    assert urns.tolist() == [[0, 80, 20, 0], [20, 0, 40, 40]]


def test_urns_by_similarity():
    angles = similarity.angles(products([(1, 0), (4, 1), (0, 1), (-1, 3), (-1, -1)]))
    assert_allclose(similarity.ward(angles)[:, 2], [0.5478, 0.7195, 4.1899, 4.7803], atol=1e-4)
    urns = clustered.urns_by_similarity(np.array([25, 20, 20, 20, 15]), 2, angles)
    assert urns.tolist() == [[50, 40, 0, 0, 10], [0, 0, 40, 40, 20]]


def test_urns_are_full_and_hold_each_clients_mass():
    rng = np.random.default_rng(0)
    for _ in range(200):
        clients = rng.integers(1, 12)
        sizes, count = rng.choice([1, 2, 5, 90], clients), rng.integers(1, clients + 1)
        angles = similarity.angles(products(rng.integers(-1, 2, (clients, 2))))
        by_size = clustered.urns_by_size(sizes, count)
        for urns in (by_size, clustered.urns_by_similarity(sizes, count, angles)):
            assert urns.min() >= 0
            assert (urns.sum(1) == sizes.sum()).all()
            assert (urns.sum(0) == count * sizes).all()


def test_clustered_sampling_is_unbiased_and_a_repeat_counts_twice():
    run = tiny.begun(tiny.component("clustered", by="size"), sizes=(10, 40, 30, 20))
    weights = np.zeros((2000, 4))
    for round, row in enumerate(weights):
        run.server.round = round
        for id, weight in run.selector.select(run.server, 2).items():
            row[id] = weight
    assert_allclose(weights.mean(0), [0.1, 0.4, 0.3, 0.2], atol=0.02)
    assert (weights[:, 2] == 1).mean() == pytest.approx(0.2 * 0.4, abs=0.02)


class Weighted(Selector):
    def select(self, server, count):
        return {0: 2 / 3, 1: 1 / 3}


@pytest.mark.parametrize("averaging", ["equal", "by-size"])
def test_a_selectors_weights_take_the_place_of_sizes(averaging):
    clients = by_hand.ADDS_ONE, by_hand.ADDS_A_FIFTH
    run = by_hand.run(Weighted(), *clients, labelled=None, averaging=averaging)
    assert by_hand.weights(run) == pytest.approx([2 / 3 + 0.2 / 3])


def test_they_scale_a_semi_supervised_methods_weights():
    """Client 0 keeps 1 of its 2 images and client 1 all 6, which gives them like weights."""
    clients = [(0, (90, 10)), (0, (50, 50))], [(0, (80, 20))] * 6, by_hand.ADDS_ONE
    method = tiny.component("pseudo-label", threshold=0.7)
    run = by_hand.run(method, *clients, selector=Weighted(), labelled=[2], clients_per_round=2)
    assert by_hand.weights(run) == pytest.approx([(0.1 + 0.2) / 2])


@pytest.mark.parametrize(
    "chosen", [{0: 0}, {0: np.nan}, {0: "a"}, dict.fromkeys(range(3), 1), {9: 1}]
)
def test_weights_that_make_no_cohort_are_refused(chosen):
    run = tiny.begun(Weighted(), clients_per_round=2)
    run.selector.select = lambda *_: chosen
    with pytest.raises(InputError, match=r"Weighted (must give each client|selected)"):
        run.advance()


def test_divfl_picks_greedily_and_breaks_ties_by_id():
    distances = similarity.distances(products([(0, 0), (3, 4), (6, 8), (6, 0), (20, 0)]))
    assert_allclose(distances.sum(1), [41, 32.46, 39.12, 33, 67.59], atol=0.01)
    assert divfl.representatives(distances, 3, 5, np.random.default_rng(0)).tolist() == [1, 4, 0]


@pytest.mark.parametrize("name", ["divfl", "hics"])
def test_a_sweep_reaches_every_client_first(name):
    first, second, third = cohorts(name, 3)[1]
    assert len({*first, *second}) == 6
    assert len({*first, *second, *third}) == 7


def test_the_kept_products_are_those_of_the_kept_vectors(monkeypatch):
    monkeypatch.setattr(similarity, "CHUNK", 5000)
    selector = cohorts("divfl", 5)[0].selector
    assert_allclose(selector.products, products(selector.gradients.numpy()), rtol=1e-10)


def test_what_each_asks_for_is_counted():
    def costs(name, **settings):
        run = cohorts(name, 2, **settings)[0]
        return [tiny.column(run, each)[-1] for each in ("client_trainings", "loss_reports")]

    assert costs("divfl") == costs("hics") == [3, 0]
    assert costs("divfl", gradients="fresh") == [10, 0]
    assert costs("oort") == [3, 3]


def test_oorts_utility_and_its_share_of_old_clients():
    assert oort.utility(4, np.array([[1, 1], [1, 5]])) == pytest.approx(7.376, abs=1e-3)
    counts = [oort.exploited_count(round, 5, 50, 50, 0.95) for round in (2, 4, 30, 31)]
    assert counts == [0, 1, 3, 4]
    assert oort.exploited_count(2, 5, 9, 1, 0.95) == 4


def test_oorts_scores():
    utilities, last = np.array([10.0, 20, 30, 40, 100]), np.array([1, 9, 4, 8, 9])
    scores = oort.scores(utilities, last, 10, 0.98)
    assert_allclose(scores, [0.4800, 0.2712, 0.4622, 0.5031, 1.1600], atol=1e-4)
    assert oort.scores(utilities, last, 10, 0.7)[-1] == pytest.approx(0.4934, abs=1e-4)
    assert oort.shortlist(scores, 2, 0.7).tolist() == [0, 2, 3, 4]


def test_oort_draws_by_score():
    run = tiny.begun(tiny.component("oort"), sizes=(4,) * 5)
    run.selector.utilities = np.array([10.0, 20, 30, 40, 100])
    run.selector.last_rounds, run.server.round = np.array([1, 9, 4, 8, 9]), 10
    rng = np.random.default_rng(0)
    run.server.rng = lambda: rng
    firsts = [run.selector.select(run.server, 2)[0] for _ in range(3000)]
    assert_allclose(np.bincount(firsts) / 3000, [0.1842, 0, 0.1774, 0.1931, 0.4452], atol=0.025)


def test_hics_gives_its_example():
    scaled = np.array([(2, -1, -1), (4, -1, -3), (-1, 2, -1), (0.2, 0, -0.2), (0, 0.1, -0.1)])
    entropy = hics.entropies(scaled)
    assert_allclose(entropy, [0.3666, 0.0474, 0.3666, 1.0854, 1.0953], atol=1e-4)
    matrix = hics.dissimilarity(scaled, entropy, 10)
    assert matrix[0, 1] == pytest.approx(3.4731, abs=1e-4)
    groups = hics.clusters(matrix, 2)
    assert sorted(groups) == [[0, 1, 2], [3, 4]]
    logs = hics.log_chances(groups, entropy, np.array([10, 10, 20, 10, 30]), 4 * (1 - 100 / 200))
    assert_allclose(np.exp(logs), [0.0399, 0.0399, 0.0799, 0.2101, 0.6302], atol=1e-4)


def test_hics_tells_a_client_of_one_class_from_one_of_all():
    prepared = tiny.data(labels=[0] * 24 + [0, 1, 2] * 8)
    run = tiny.finished(tiny.component("hics", temperature=0.5), sizes=(24, 24), prepared=prepared)
    skewed, balanced = run.details()["entropies"]
    assert skewed < 0.3 < 0.9 < balanced


class Listener(Selector):
    def select(self, server, count):
        return range(count)

    def observe(self, server, cohort):
        self.heard = {
            id: (each.update(), each.losses(), each.steps) for id, each in server.feedback().items()
        }


@pytest.mark.parametrize("fast", [True, False])
def test_feedback_has_the_update_and_the_first_epochs_losses(fast, monkeypatch):
    run = tiny.begun(Listener(), sizes=(12, 20), local_epochs=2, fast_paths=fast)
    calls, before, expected = tiny.spy(monkeypatch, F, "cross_entropy"), run.server.weights, []
    for id in (0, 1):
        calls.clear()
        expected.append(
            (tiny.Naive(run, 0.05).epochs(tiny.turn(run, id)), calls[: len(calls) // 2])
        )
    run.advance()
    for id, (weights, steps) in enumerate(expected):
        update, losses, count = run.selector.heard[id]
        tiny.assert_close(update, {name: weights[name] - before[name] for name in before})
        assert count == 2 * len(losses) == 2 * len(steps) == [4, 6][id]
        for ours, ((logits, labels), _) in zip(losses, steps, strict=True):
            theirs = -torch.log_softmax(logits, 1)[range(len(labels)), labels]
            assert_allclose(ours, theirs.detach(), atol=1e-5)
