"""Computes estimates from plain arrays. Nothing here knows of files, methods or plots.

SciPy is slow to import and collecting needs none of it, so each function imports what it uses.
`scipy.stats` would take three times as long again as `scipy.special`, for a formula of one line.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, isnan, nan, sqrt
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Item = TypeVar("Item")

CLIENTS_AT_ONCE = 500
"""The distances of so many clients are held at a time, to bound the memory."""


@dataclass(frozen=True)
class Interval:
    """An interval has a mean over `n` seeds and its 95 % limits, which are NaN below two seeds."""

    mean: float
    low: float
    high: float
    n: int


@dataclass(frozen=True)
class Resolution:
    """Two results tie if they differ by no more than a fixed amount and a share of their size."""

    absolute: float = 0
    relative: float = 0

    def between(self, one: ArrayLike, other: ArrayLike) -> Floats:
        """Return the largest gap that is a tie, for each pair. An infinite value has no size."""
        size = np.nan_to_num(np.maximum(np.abs(one), np.abs(other)), posinf=0)
        return np.asarray(self.absolute + self.relative * size)

    def exceeds(self, one: ArrayLike, other: ArrayLike) -> NDArray[np.bool_]:
        """Return whether `one` is higher than `other` by more than a tie, for each pair."""
        return np.asarray(np.asarray(one) > np.asarray(other) + self.between(one, other))


def critical_t(n: int) -> float:
    """Return how many standard errors a 95 % interval spans on each side, for `n` values."""
    from scipy.special import stdtrit

    return float(stdtrit(n - 1, 0.975))


def t_interval(values: ArrayLike) -> Interval:
    """Return the interval for the mean of `values` (seeds,), leaving out NaN."""
    x = np.asarray(values, dtype=float)
    x = x[~np.isnan(x)]
    n = len(x)
    if n == 0:
        return Interval(nan, nan, nan, n)
    if n == 1:
        return Interval(float(x[0]), nan, nan, n)
    mean = float(x.mean())
    half_width = float(critical_t(n) * x.std(ddof=1)) / sqrt(n)
    return Interval(mean, mean - half_width, mean + half_width, n)


def paired_p(differences: ArrayLike, resolution: float = 1e-9) -> float:
    """Return the two-sided p value of a t test that their mean is 0, or NaN unless they vary."""
    from scipy.special import stdtr

    x = np.asarray(differences, dtype=float)
    if len(x) < 2 or np.ptp(x) <= resolution:
        return nan
    t = x.mean() / (x.std(ddof=1) / sqrt(len(x)))
    return float(2 * stdtr(len(x) - 1, -abs(t)))


def ranks(values: ArrayLike, resolution: Resolution) -> Floats:
    """Return each value's rank. 1 is the highest, and ties share their ranks."""
    x = np.asarray(values, dtype=float)
    row_beats_column = resolution.exceeds(x[:, None], x)
    best_rank = 1 + row_beats_column.sum(axis=0)
    worst_rank = len(x) - row_beats_column.sum(axis=1)
    return np.asarray((best_rank + worst_rank) / 2)


def highest(values: Mapping[Item, float], resolution: Resolution) -> list[Item]:
    """Return the item of the highest value, and all that tie with it. NaN ties with none."""
    known = {item: value for item, value in values.items() if not isnan(value)}
    top = max(known.values(), default=nan)
    return [item for item, value in known.items() if not resolution.exceeds(top, value)]


def holm(p_values: ArrayLike) -> Floats:
    """Apply Holm's correction. A NaN stays, and still counts among the tests."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    tests_left = np.arange(len(p), 0, -1)
    corrected = np.minimum(np.maximum.accumulate(p[order] * tests_left), 1)
    return np.asarray(corrected[np.argsort(order)])


def mean_fall(curve: ArrayLike) -> float:
    """Return how far `curve` (rounds,) falls from one point to the next, with a rise as 0."""
    steps = np.diff(np.asarray(curve, dtype=float))
    return float(np.maximum(-steps, 0).mean()) if len(steps) else nan


def speed_up(baseline_rounds: ArrayLike, rounds: ArrayLike) -> Interval:
    """Return the ratio of their means over the same seeds, less 1, with Fieller's interval."""
    both = np.array([baseline_rounds, rounds], dtype=float)
    baseline_mean, mean = both.mean(axis=1)
    ratio = baseline_mean / mean if mean else nan
    low, high = fieller_ends(both)
    return Interval(ratio - 1, low - 1, high - 1, n=both.shape[1])


def fieller_ends(both: Floats) -> tuple[float, float]:
    """Return the ends of the interval for the ratio of the means of x and y, in `both` (2, seeds).

    It holds each r for which the t interval of x − r·y holds 0, which is where a·r² − 2b·r + c ≤ 0.
    """
    n = both.shape[1]
    if n < 2:
        return nan, nan
    means = both.mean(axis=1)
    coefficients = np.outer(means, means) - critical_t(n) ** 2 * np.cov(both) / n
    a = coefficients[1, 1]
    b = coefficients[0, 1]
    c = coefficients[0, 0]
    if a <= 0:
        # The mean of y may be 0, so no ratio is too large. Counts of rounds give none below 0.
        return 0, inf
    root = sqrt(max(b * b - a * c, 0))
    return (b - root) / a, (b + root) / a


def nearest_share(embeddings: NDArray[Any], labels: NDArray[Any]) -> float:
    """Return the share of clients whose nearest in `embeddings` (d, clients) has their label."""
    from scipy.spatial.distance import cdist

    neighbours = []
    for clients in np.array_split(np.arange(len(labels)), len(labels) // CLIENTS_AT_ONCE + 1):
        distances = cdist(embeddings.T[clients], embeddings.T)
        distances[np.arange(len(clients)), clients] = np.inf  # No client is its own neighbour.
        neighbours.append(distances.argmin(axis=1))
    return float(np.mean(labels[np.concatenate(neighbours)] == labels))


def chance_share(labels: NDArray[Any]) -> float:
    """Return what `nearest_share` would average if the embeddings said nothing of the labels."""
    counts = np.bincount(labels)
    alike_pairs = (counts * (counts - 1)).sum()
    all_pairs = len(labels) * (len(labels) - 1)
    return float(alike_pairs / max(all_pairs, 1))


def distance_from_gaussian(sample: NDArray[Any]) -> float:
    """Return the largest gap between the distribution functions of a sample and its Gaussian."""
    from scipy.special import ndtr

    fitted = ndtr((np.sort(sample) - sample.mean()) / (sample.std() or 1))
    steps = np.linspace(0, 1, len(sample) + 1)
    return float(np.max([steps[1:] - fitted, fitted - steps[:-1]]))
