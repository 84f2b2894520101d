"""Holds one run's rounds as NumPy arrays, by phase and by column.

Every reading of a folder measures all its runs, and pandas would be too slow for that.
"""

from dataclasses import dataclass
from math import nan

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from fedrepro.analysis.statistics import Floats


@dataclass(frozen=True)
class Curve:
    """A curve is the values of one column, with the rounds that they belong to."""

    rounds: Floats
    values: Floats

    @property
    def is_empty(self) -> bool:
        return len(self.values) == 0

    @property
    def mean(self) -> float:
        return nan if self.is_empty else float(self.values.mean())

    @property
    def last(self) -> float:
        return nan if self.is_empty else float(self.values[-1])

    def where(self, is_kept: NDArray[np.bool_]) -> "Curve":
        return Curve(self.rounds[is_kept], self.values[is_kept])

    def at(self, rounds: ArrayLike) -> "Curve":
        """Return the curve at those of these rounds that it has."""
        return self.where(np.isin(self.rounds, rounds))

    def after_round_0(self) -> "Curve":
        """Return the curve without round 0, in which nothing is trained."""
        return self.where(self.rounds > 0)

    def until(self, last_round: float) -> "Curve":
        return self.where(self.rounds <= last_round)

    def latest_at(self, rounds: list[int]) -> "Curve":
        """Return the curve's latest value at each of these rounds, from its first value on."""
        wanted = np.array(rounds, float)
        positions = np.searchsorted(self.rounds, wanted, side="right") - 1
        has_begun = positions >= 0
        return Curve(wanted[has_begun], self.values[positions[has_begun]])

    def smoothed(self, span: int) -> "Curve":
        """Return the mean of each `span` values in a row, at the last of their rounds."""
        if len(self.values) < span:
            return Curve(np.empty(0), np.empty(0))
        means = sliding_window_view(self.values, span).mean(axis=1).round(9)
        return Curve(self.rounds[span - 1 :], means)

    def first_round_at(self, target: float) -> int | None:
        """Return the first round whose value is at least the target, if there is one."""
        rounds = self.rounds[self.values >= target]
        return int(rounds[0]) if len(rounds) else None


class Phase:
    """A phase is the rows of a run's supervised warm-up, or those of its federated rounds."""

    def __init__(self, all_rounds: pd.DataFrame, name: str) -> None:
        self.all_rounds = all_rounds
        self.is_in_phase = all_rounds["phase"].to_numpy() == name
        self.rounds = self.column("round")

    @property
    def is_empty(self) -> bool:
        return len(self.rounds) == 0

    def column(self, name: str, if_absent: float = nan) -> Floats:
        """Return a column's value in each round of the phase. A blank is NaN."""
        if name not in self.all_rounds:
            return np.full(self.is_in_phase.sum(), if_absent)
        values: Floats = self.all_rounds[name].to_numpy(float, na_value=nan)[self.is_in_phase]
        return values

    def curve(self, name: str) -> Curve:
        """Return a column in the rounds that have a value in it."""
        return self.curve_of(self.column(name))

    def curve_of(self, values: Floats) -> Curve:
        """Return these values, one for each round, as a curve without the NaN."""
        return Curve(self.rounds, values).where(~np.isnan(values))


class RunPhases:
    """A run has a warm-up and federated training, either of which may be empty."""

    def __init__(self, rounds: pd.DataFrame) -> None:
        self.warmup = Phase(rounds, "warmup")
        self.training = Phase(rounds, "train")

    @property
    def ends_with_warmup(self) -> bool:
        return self.training.is_empty

    @property
    def last(self) -> Phase:
        return self.warmup if self.ends_with_warmup else self.training
