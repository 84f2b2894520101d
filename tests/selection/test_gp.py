import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from fedrepro.selection import gp

# From three real warm-ups on Fashion-MNIST, with σ = 0.01 and β = 0.95. The picks are those of the
# authors' code, and the likelihoods SciPy's.
VECTORS = Path(__file__).with_name("gp-vectors.npz")


def problem(seed=0, dimensions=4, clients=12):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(dimensions, clients)), rng.normal(size=(3, clients)), rng


def covariance(embeddings, noise=0.01):
    return embeddings.T @ embeddings + noise**2 * np.eye(embeddings.shape[1])


def torch_likelihood(embeddings, changes, weights, noise):
    identity = torch.eye(embeddings.shape[1], dtype=torch.float64)
    normal = torch.distributions.MultivariateNormal(
        0 * identity[0], embeddings.T @ embeddings + noise**2 * identity
    )
    return normal.log_prob(torch.tensor(changes)) @ torch.tensor(weights)


@pytest.mark.parametrize("case", range(3), ids=["1spc", "2spc", "dir"])
def test_picks_and_likelihoods_are_the_authors(case):
    with np.load(VECTORS) as arrays:
        given = {name: arrays[name][case] for name in arrays.files}
    x, changes = (given[name].astype(float) for name in ("embeddings", "loss_changes"))
    picks = gp.select_clients(x, given["shares"], 10, 0.95 ** given["times_selected"])
    assert picks.tolist() == given["picks"].tolist()
    assert_allclose(gp.log_likelihoods(x, changes), given["log_likelihoods"], rtol=1e-6)


@pytest.mark.parametrize("dimensions", [1, 4, 15])
@pytest.mark.parametrize("noise", [0.01, 0.5])
def test_likelihood_is_scipys_density(dimensions, noise):
    x, changes, _ = problem(dimensions=dimensions)
    expected = multivariate_normal(cov=covariance(x, noise)).logpdf(changes)
    assert_allclose(gp.log_likelihoods(x, changes, noise), expected, rtol=1e-7)


@pytest.mark.parametrize("dimensions", [4, 15])
def test_gradient_is_autograds(dimensions):
    x, changes, _ = problem(dimensions=dimensions)
    weights, leaf = np.array([0.64, 0.8, 1]), torch.tensor(x, requires_grad=True)
    torch_likelihood(leaf, changes, weights, 0.1).backward()
    assert_allclose(gp.likelihood_gradient(x, changes, weights, 0.1), leaf.grad, 1e-6, 1e-8)


def test_fit_is_torchs_adam_and_leaves_its_input_alone():
    x, changes, _ = problem()
    weights, leaf = np.array([0.64, 0.8, 1]), torch.tensor(x, requires_grad=True)
    adam = torch.optim.Adam([leaf], 0.01, maximize=True)
    for _ in range(30):
        adam.zero_grad()
        torch_likelihood(leaf, changes, weights, 0.01).backward()
        adam.step()
    assert_allclose(gp.fit_embeddings(x, changes, weights, 30), leaf.detach(), atol=1e-7)
    assert_allclose(x, problem()[0], rtol=0)


def test_embeddings_start_with_variance_one_over_d():
    x = gp.initial_embeddings(15, 2000, np.random.default_rng(0))
    assert x.shape == (15, 2000)
    assert x.var() == pytest.approx(1 / 15, rel=0.03)


def test_selection_by_hand():
    # Σ = [[5, 2, 0], [2, 2, 0], [0, 0, 1]] gives scores of 1.6 / √5 = 0.716, 1 / √2 = 0.707, 0.5.
    # Given client 0, client 1 falls to 0.3 √1.2 = 0.33. Given client 1, client 0 falls to 0.2 √3.
    x, shares = [[2, 1, 0]], [0.2, 0.3, 0.5]
    assert gp.select_clients(x, shares, 3, noise=1).tolist() == [0, 2, 1]
    assert gp.select_clients(x, shares, 3, [0.95, 1, 1], noise=1).tolist() == [1, 2, 0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("noise", [0.01, 1])
def test_each_pick_is_the_best_under_scikit_learns_posterior_even_beyond_the_rank(seed, noise):
    x, _, rng = problem(seed)
    shares, penalties = rng.dirichlet(np.ones(12)), 0.8 ** rng.integers(4, size=12)
    picks = gp.select_clients(x, shares, 12, penalties, noise)
    kernel = kernels.DotProduct(0, "fixed") + kernels.WhiteKernel(noise**2)
    process = GaussianProcessRegressor(kernel, alpha=0, optimizer=None)
    assert sorted(picks) == list(range(12))
    for turn in range(1, 11):
        left = picks[turn:]
        process.fit(x.T[picks[:turn]], np.zeros(turn))
        _, sigma = process.predict(x.T[left], return_cov=True)
        assert np.argmax(penalties[left] * (shares[left] @ sigma) / sigma.diagonal() ** 0.5) == 0


@pytest.mark.parametrize("seed", range(5))
def test_first_two_picks_are_the_papers_expressions(seed):
    x, _, rng = problem(seed)
    p, penalties = rng.dirichlet(np.ones(12)), 0.8 ** rng.integers(4, size=12)
    sigma = np.sqrt(covariance(x).diagonal())
    r = covariance(x) / np.outer(sigma, sigma)
    gain = (p * sigma) @ r
    first = np.argmax(penalties * gain)
    second = max(
        set(range(12)) - {first},
        key=lambda k: (
            penalties[k] * (gain[k] - r[first, k] * gain[first]) / np.sqrt(1 - r[first, k] ** 2)
        ),
    )
    assert gp.select_clients(x, p, 2, penalties).tolist() == [first, second]


def test_ties_go_to_the_lowest_id_and_a_twin_is_passed_over():
    assert gp.select_clients(np.eye(4), np.full(4, 0.25), 3).tolist() == [0, 1, 2]
    assert gp.select_clients([[1, 1, 0], [0, 0, 1]], np.full(3, 1 / 3), 2).tolist() == [0, 2]


def test_more_picks_than_clients_are_refused():
    with pytest.raises(ValueError, match="4 of 3"):
        gp.select_clients(np.eye(3), np.ones(3) / 3, 4)


@pytest.mark.parametrize(("scale", "change"), [(30, 1), (1, 0), (30, 0), (0, 0)])
def test_extreme_inputs_give_a_finite_fit_and_distinct_picks(scale, change):
    x, changes, _ = problem(dimensions=15, clients=100)
    fitted = gp.fit_embeddings(x * scale / 15**0.5, changes * change, steps=150)
    assert np.isfinite(gp.log_likelihoods(fitted, changes * change)).all()
    assert len(set(gp.select_clients(fitted, np.full(100, 0.01), 40))) == 40


def test_ten_thousand_clients_need_no_square_array():
    x, changes, _ = problem(dimensions=15, clients=10_000)
    tracemalloc.start()
    try:
        fitted = gp.fit_embeddings(x, changes, steps=2)
        gp.log_likelihoods(fitted, changes)
        gp.select_clients(fitted, np.full(10_000, 1e-4), 10)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert x.nbytes < peak < 20 * x.nbytes  # an N × N array would be 667 times
