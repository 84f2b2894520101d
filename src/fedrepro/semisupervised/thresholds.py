"""CBAFed's class-balanced thresholds and pseudo labels, on plain arrays."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def scaled_distribution(counts: ArrayLike) -> NDArray[np.float64]:
    """p̃(c) = σ(c) / Σσ × C / 10, so that a balanced class has 0.1 whatever C is."""
    sigma = np.asarray(counts, np.float64)
    if sigma.ndim != 1 or len(sigma) < 2 or sigma.min() < 0 or not 0 < sigma.sum() < np.inf:
        raise ValueError("counts needs one number ≥ 0 for each of two or more classes, not all 0")
    return np.asarray(sigma / sigma.sum() * len(sigma) / 10)


def class_thresholds(
    counts: ArrayLike, base: float = 0.84, cap: float = 0.95
) -> NDArray[np.float64]:
    """T(c) = min(p̃(c) + τ − std(p̃), τ_h), from the images of each class that were trained on."""
    distribution = scaled_distribution(counts)
    return np.asarray(np.minimum(distribution + base - distribution.std(ddof=1), cap))


def tail_classes(counts: ArrayLike, cutoff: float = 0.03) -> NDArray[np.bool_]:
    """Return whether each class's p̃ is below the cut-off."""
    return scaled_distribution(counts) < cutoff


def pseudo_labels(
    probabilities: ArrayLike, thresholds: ArrayLike, tail: ArrayLike = False
) -> NDArray[np.int64]:
    """Return a label for each row of `probabilities`, which is images × classes.

    It is the likeliest class if that passes its threshold (eq. 14), else the runner-up if that is
    a tail class (eq. 15–18), else -1.
    """
    rows = np.asarray(probabilities)
    best, runner_up = np.argsort(-rows, axis=1, kind="stable")[:, :2].T
    confident = rows.max(1) > np.broadcast_to(thresholds, rows.shape[1])[best]
    rescued = np.broadcast_to(tail, rows.shape[1])[runner_up]
    return np.where(confident, best, np.where(rescued, runner_up, -1))
