"""Turns paired differences into a verdict, in one fixed way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.statistics import Interval

Verdict = Literal["holds", "does not hold", "inconclusive", "unfinished", "not run"]

MIN_SEEDS = 3
"""An interval over fewer seeds decides nothing."""


@dataclass(frozen=True)
class Gain:
    """A gain is a difference paired by seed, which is positive where it favours the claim."""

    words: str
    """These words follow the number and its unit in a sentence, as `than Rand` does."""
    interval: Interval
    needed: float = 0
    """A gain must exceed this value to pass."""
    excess: Interval | None = None
    """The excess is the gain less the published one, if there is one."""


@dataclass(frozen=True)
class Assessment:
    """An assessment is one comparison's answer to one question."""

    ours: list[str]
    """These lines of text say what we measured."""
    direction: Verdict
    """The verdict on the direction says whether the effect is there."""
    size: Verdict | None = None
    """The verdict on the size says whether the effect is as large as any published size."""
    steady: Sequence[str] = ()
    """The metric's steady twin gives these lines, less any that `ours` has too."""
    steady_metric: Metric | None = None


def verdict(holds: bool) -> Verdict:
    return "holds" if holds else "does not hold"


def direction(gains: Sequence[Gain]) -> Verdict:
    """Judge whether there are gains. That holds if all of them pass, and not if any falls short."""
    decisive = [gain for gain in gains if gain.interval.n >= MIN_SEEDS]
    if any(gain.interval.high < gain.needed for gain in decisive):
        return "does not hold"
    if len(decisive) == len(gains) and all(gain.interval.low > gain.needed for gain in gains):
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
    joint_direction = noisy.direction if noisy.direction == steady.direction else "inconclusive"
    joint_size = noisy.size if noisy.size == steady.size else "inconclusive"
    other_lines = [line for line in steady.ours if line not in noisy.ours]
    return Assessment(noisy.ours, joint_direction, joint_size, other_lines, steady_metric)
