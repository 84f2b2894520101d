"""Estimates from plain arrays. Nothing here knows of files, methods or plots."""

from dataclasses import dataclass
from math import nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Interval:
    """A mean over `n` seeds with its 95 % t interval, whose ends are NaN below two seeds."""

    mean: float
    low: float
    high: float
    n: int


def t_interval(values: ArrayLike) -> Interval:
    """The interval for the mean of `values` (seeds,), leaving out NaN."""
    from scipy.special import stdtrit  # Slow to import, and collecting needs no interval.

    x = np.asarray(values, dtype=float)
    x = x[~np.isnan(x)]
    if len(x) < 2:
        return Interval(float(x[0]) if len(x) else nan, nan, nan, len(x))
    mean = float(x.mean())
    half = float(stdtrit(len(x) - 1, 0.975) * x.std(ddof=1)) / sqrt(len(x))
    return Interval(mean, mean - half, mean + half, len(x))


def mean_fall(curve: ArrayLike) -> float:
    """How far `curve` (rounds,) falls from one point to the next, on average. A rise counts 0."""
    steps = np.diff(np.asarray(curve, dtype=float))
    return float(np.maximum(-steps, 0).mean()) if len(steps) else nan


def speed_up(baseline_rounds: float, rounds: float) -> float:
    return baseline_rounds / rounds - 1 if rounds else nan


def nearest_share(embeddings: NDArray[Any], labels: NDArray[Any]) -> float:
    """The share of clients whose nearest neighbour in `embeddings` (d, clients) has their label."""

    def nearest(client: int) -> int:
        distances = np.linalg.norm(embeddings - embeddings[:, [client]], axis=0)
        distances[client] = np.inf
        return int(distances.argmin())

    return float(np.mean(labels[[nearest(client) for client in range(len(labels))]] == labels))


def chance_share(labels: NDArray[Any]) -> float:
    """What `nearest_share` would average if the embeddings said nothing of `labels` (clients,)."""
    counts = np.bincount(labels)
    return float((counts * (counts - 1)).sum() / max(len(labels) * (len(labels) - 1), 1))


def skewness_and_kurtosis(sample: NDArray[Any]) -> tuple[float, float]:
    """Both are 0 for a Gaussian: the kurtosis is the excess over 3."""
    z = (sample - sample.mean()) / (sample.std() or nan)
    return float(np.mean(z**3)), float(np.mean(z**4) - 3)
