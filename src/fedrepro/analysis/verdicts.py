"""From paired differences to a verdict, in one fixed way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.statistics import Interval

Verdict = Literal["holds", "does not hold", "inconclusive", "unfinished", "not run"]

MIN_SEEDS = 3


@dataclass(frozen=True)
class Gain:
    """One pairing by seed. A positive gain is in the favour of the method in question."""

    rival: str
    interval: Interval
    needed: float = 0
    """The gain that it takes to pass."""
    excess: Interval | None = None
    """The gain less the published one, if there is one."""


@dataclass(frozen=True)
class Assessment:
    """What one comparison makes of one question."""

    ours: list[str]
    direction: Verdict
    size: Verdict | None = None
    steady: Sequence[str] = ()
    """What `ours` is by the metric's steady twin, where that differs."""
    steady_metric: Metric | None = None


def verdict(holds: bool) -> Verdict:
    return "holds" if holds else "does not hold"


def direction(gains: Sequence[Gain]) -> Verdict:
    judged = [gain for gain in gains if gain.interval.n >= MIN_SEEDS]
    if any(gain.interval.high < gain.needed for gain in judged):
        return "does not hold"
    if len(judged) == len(gains) and all(gain.interval.low > gain.needed for gain in judged):
        return "holds"
    return "inconclusive"


def size(gains: Sequence[Gain]) -> Verdict | None:
    """Judge whether the gains are as large as published. Return None if no size is published."""
    excesses = [gain.excess for gain in gains if gain.excess]
    if not excesses:
        return None
    if any(excess.n >= MIN_SEEDS and excess.high < 0 for excess in excesses):
        return "does not hold"
    if direction(gains) == "holds" and all(excess.mean >= 0 for excess in excesses):
        return "holds"
    return "inconclusive"


def agreed(noisy: Assessment, steady: Assessment, steady_metric: Metric) -> Assessment:
    """Join the assessments by a metric and by its steady twin. A verdict needs both."""
    return Assessment(
        noisy.ours,
        noisy.direction if noisy.direction == steady.direction else "inconclusive",
        noisy.size if noisy.size == steady.size else "inconclusive",
        [line for line in steady.ours if line not in noisy.ours],
        steady_metric,
    )
