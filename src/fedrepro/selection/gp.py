"""Implements FedCor's Gaussian process on plain arrays.

The loss changes of N clients are N(0, Σ) with Σ = XᵀX + σ²I, where column k of X (d × N) is
client k's embedding. Σ is never formed, so time and memory are linear in N.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


def initial_embeddings(dimensions: int, clients: int, rng: np.random.Generator) -> Array:
    return rng.normal(0, dimensions**-0.5, (dimensions, clients))


def capacitance(embeddings: Array, noise: float) -> Array:
    """Return XXᵀ + σ²I, the d × d matrix through which Woodbury's identity inverts Σ."""
    return embeddings @ embeddings.T + noise**2 * np.eye(len(embeddings))


def log_likelihoods(embeddings: Array, loss_changes: Array, noise: float = 0.01) -> Array:
    """Return log N(Δl; 0, Σ) for each row Δl of `loss_changes` (samples × N)."""
    dimensions, clients = embeddings.shape
    small = capacitance(embeddings, noise)
    latent = np.linalg.solve(small, embeddings @ loss_changes.T).T
    residuals = loss_changes - latent @ embeddings
    distances = (residuals**2).sum(1) / noise**2 + (latent**2).sum(1)
    log_det = (clients - dimensions) * np.log(noise**2) + np.linalg.slogdet(small).logabsdet
    return np.asarray(-(distances + log_det + clients * np.log(2 * np.pi)) / 2)


def likelihood_gradient(
    embeddings: Array, loss_changes: Array, weights: Array, noise: float
) -> Array:
    """Return ∇_X Σ_m w_m log N(Δl_m; 0, Σ), which is X Σ_m w_m (Σ⁻¹Δl Δlᵀ Σ⁻¹ − Σ⁻¹)."""
    solved = np.linalg.inv(capacitance(embeddings, noise)) @ embeddings  # X Σ⁻¹
    latent = solved @ loss_changes.T
    whitened = (loss_changes - latent.T @ embeddings) / noise**2  # rows are Σ⁻¹ Δl
    return np.asarray((latent * weights) @ whitened - weights.sum() * solved)


def fit_embeddings(
    embeddings: ArrayLike,
    loss_changes: ArrayLike,
    weights: ArrayLike | None = None,
    steps: int = 100,
    noise: float = 0.01,
    lr: float = 0.01,
) -> Array:
    """Raise the weighted likelihood of `loss_changes` (samples × N) with a fresh Adam."""
    fitted = np.array(embeddings, np.float64)
    samples = np.atleast_2d(np.asarray(loss_changes, np.float64))
    weights = np.ones(len(samples)) if weights is None else np.asarray(weights, np.float64)
    mean = np.zeros_like(fitted)
    square = np.zeros_like(fitted)
    for step in range(1, steps + 1):
        gradient = likelihood_gradient(fitted, samples, weights, noise)
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient**2 - square)
        step_size = lr / (1 - 0.9**step)
        root_mean_square = np.sqrt(square / (1 - 0.999**step))
        fitted += step_size * mean / (root_mean_square + 1e-8)
    return fitted


def select_clients(
    embeddings: ArrayLike,
    shares: ArrayLike,
    count: int,
    penalties: ArrayLike | None = None,
    noise: float = 0.01,
) -> NDArray[np.int64]:
    """Pick `count` clients, each the argmax of penalty_k · (Σ_i p_i Σ_ik) / √Σ_kk.

    `shares` is p and `penalties` is β^τ. After each pick, Σ is conditioned on that client.
    """
    x = np.asarray(embeddings, np.float64)
    p = np.asarray(shares, np.float64)
    if count > len(p):
        raise ValueError(f"cannot pick {count} of {len(p)} clients")
    annealing = 1.0 if penalties is None else np.asarray(penalties, np.float64)
    variances = (x**2).sum(0) + noise**2
    influence = x.T @ (x @ p) + noise**2 * p
    explained = np.zeros((count, len(p)))  # the conditioned Σ is Σ − explainedᵀ explained
    picks = np.zeros(count, np.int64)
    for turn in range(count):
        scores = annealing * influence / np.sqrt(variances)
        scores[picks[:turn]] = -np.inf
        pick = scores.argmax()
        picks[turn] = pick
        column = x.T @ x[:, pick] - explained[:turn].T @ explained[:turn, pick]
        column[pick] += noise**2
        explained[turn] = column / np.sqrt(variances[pick])
        influence -= explained[turn] * (explained[turn] @ p)
        variances = np.maximum(variances - explained[turn] ** 2, noise**2)
    return picks
