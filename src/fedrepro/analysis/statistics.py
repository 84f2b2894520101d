"""Estimates from plain arrays. Nothing here knows of files, methods or plots."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isnan, nan, sqrt
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Key = TypeVar("Key")


@dataclass(frozen=True)
class Interval:
    """A mean over `n` seeds with its 95 % t interval, whose ends are NaN below two seeds."""

    mean: float
    low: float
    high: float
    n: int


@dataclass(frozen=True)
class Resolution:
    """How close two results must be to tie: by a fixed amount, or by a share of their size."""

    absolute: float = 0
    relative: float = 0

    def between(self, one: ArrayLike, other: ArrayLike) -> NDArray[np.float64]:
        """Return the largest gap that is a tie, for each pair. An infinite value has no size."""
        size = np.nan_to_num(np.maximum(np.abs(one), np.abs(other)), posinf=0)
        return np.asarray(self.absolute + self.relative * size)

    def exceeds(self, one: ArrayLike, other: ArrayLike) -> NDArray[np.bool_]:
        """Return whether `one` is higher than `other` by more than a tie, for each pair."""
        return np.asarray(np.asarray(one) > np.asarray(other) + self.between(one, other))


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


def paired_p(differences: ArrayLike, resolution: float = 1e-9) -> float:
    """The two-sided p value of a t test that their mean is 0. NaN unless they vary."""
    from scipy.special import stdtr

    x = np.asarray(differences, dtype=float)
    if len(x) < 2 or np.ptp(x) <= resolution:
        return nan
    t = x.mean() / (x.std(ddof=1) / sqrt(len(x)))
    return float(2 * stdtr(len(x) - 1, -abs(t)))


def ranks(values: ArrayLike, resolution: Resolution) -> NDArray[np.float64]:
    """1 is the highest. Ties share their ranks."""
    x = np.asarray(values, dtype=float)
    beats = resolution.exceeds(x[:, None], x)
    best_rank = 1 + beats.sum(axis=0)
    worst_rank = len(x) - beats.sum(axis=1)
    return np.asarray((best_rank + worst_rank) / 2)


def highest(values: Mapping[Key, float], resolution: Resolution) -> list[Key]:
    """Return the keys of the highest value, and of all that tie with it. NaN ties with none."""
    known = {key: value for key, value in values.items() if not isnan(value)}
    top = max(known.values(), default=nan)
    return [key for key, value in known.items() if not resolution.exceeds(top, value)]


def holm(ps: ArrayLike) -> NDArray[np.float64]:
    """Holm's correction. A NaN stays, and still counts among the tests."""
    p = np.asarray(ps, dtype=float)
    order = np.argsort(p)
    stepped = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.asarray(np.minimum(stepped, 1)[np.argsort(order)])


def mean_fall(curve: ArrayLike) -> float:
    """How far `curve` (rounds,) falls from one point to the next, on average. A rise counts 0."""
    steps = np.diff(np.asarray(curve, dtype=float))
    return float(np.maximum(-steps, 0).mean()) if len(steps) else nan


def speed_up(baseline_rounds: ArrayLike, rounds: ArrayLike) -> Interval:
    """The ratio of their means over the same seeds, less 1, with Fieller's interval.

    That holds each ratio r for which the t interval of `baseline_rounds` − r · `rounds` holds 0.
    """
    from scipy.special import stdtrit

    both = np.array([baseline_rounds, rounds], dtype=float)
    means, n = both.mean(axis=1), both.shape[1]
    ratio, ends = means[0] / (means[1] or nan), [nan, nan]
    if n > 1:
        (c, b), (_, a) = np.outer(means, means) - stdtrit(n - 1, 0.975) ** 2 * np.cov(both) / n
        if a > 0:  # or else `rounds` may average 0, and no ratio is too large
            ends = [(b + sign * sqrt(max(b * b - a * c, 0))) / a for sign in (-1, 1)]
    return Interval(ratio - 1, ends[0] - 1, ends[1] - 1, n)


def nearest_share(embeddings: NDArray[Any], labels: NDArray[Any]) -> float:
    """The share of clients whose nearest neighbour in `embeddings` (d, clients) has their label."""
    from scipy.spatial.distance import cdist

    def nearest(clients: NDArray[Any]) -> NDArray[Any]:
        distances = cdist(embeddings.T[clients], embeddings.T)
        distances[np.arange(len(clients)), clients] = np.inf
        return np.asarray(distances.argmin(axis=1))

    blocks = np.array_split(np.arange(len(labels)), len(labels) // 500 + 1)  # to bound memory
    return float(np.mean(labels[np.concatenate([nearest(each) for each in blocks])] == labels))


def chance_share(labels: NDArray[Any]) -> float:
    """What `nearest_share` would average if the embeddings said nothing of `labels` (clients,)."""
    counts = np.bincount(labels)
    return float((counts * (counts - 1)).sum() / max(len(labels) * (len(labels) - 1), 1))


def distance_from_gaussian(sample: NDArray[Any]) -> float:
    """The largest gap between its distribution function and that of the Gaussian fitted to it."""
    from scipy.special import ndtr

    fitted = ndtr((np.sort(sample) - sample.mean()) / (sample.std() or 1))
    steps = np.linspace(0, 1, len(sample) + 1)
    return float(np.max([steps[1:] - fitted, fitted - steps[:-1]]))
