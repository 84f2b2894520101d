"""From paired differences to a verdict, in one fixed way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fedrepro.analysis.statistics import Interval

Verdict = Literal["holds", "does not hold", "inconclusive", "unfinished", "not run"]

MIN_SEEDS = 3


@dataclass(frozen=True)
class Comparison:
    """One pairing by seed. A positive gain is in the claim's favour."""

    rival: str
    gain: Interval
    needed: float = 0
    """The gain that the claim needs to pass."""
    excess: Interval | None = None
    """The gain less the published one, if there is one."""


@dataclass(frozen=True)
class Assessment:
    """What one study makes of a claim."""

    ours: list[str]
    direction: Verdict
    size: Verdict | None = None
    last_tenth: Sequence[str] = ()
    """What `ours` would be with that mean in place of the last round, where it differs."""


def verdict(holds: bool) -> Verdict:
    return "holds" if holds else "does not hold"


def direction(comparisons: Sequence[Comparison]) -> Verdict:
    judged = [each for each in comparisons if each.gain.n >= MIN_SEEDS]
    if any(each.gain.high < each.needed for each in judged):
        return "does not hold"
    if len(judged) == len(comparisons) and all(each.gain.low > each.needed for each in judged):
        return "holds"
    return "inconclusive"


def size(comparisons: Sequence[Comparison]) -> Verdict | None:
    """Whether the gains are as large as published. None if no size is published."""
    excesses = [each.excess for each in comparisons if each.excess]
    if not excesses:
        return None
    if any(excess.n >= MIN_SEEDS and excess.high < 0 for excess in excesses):
        return "does not hold"
    if direction(comparisons) == "holds" and all(excess.mean >= 0 for excess in excesses):
        return "holds"
    return "inconclusive"
