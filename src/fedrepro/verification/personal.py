"""Judges a run's personal models, which are scored at its end and leave no trace in its rounds."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fedrepro.store.rounds import STORED_PRECISION
from fedrepro.verification.judging import MARGIN, USUAL_TOLERANCE, CheckOutcome, per_cent

Recalls = NDArray[np.float64]
"""The recalls have a row for each client. A class with no test image has NaN."""


def judge_personal_models(
    of_rounds: CheckOutcome,
    ours: Recalls | None,
    stored: Recalls,
    has_same_rounding: bool,
    twins: Iterable[Recalls],
) -> CheckOutcome:
    """Return the outcome of a run whose rounds have passed, with the outcome `of_rounds`."""
    if ours is None or ours.shape != stored.shape:
        return CheckOutcome("different", "the clients with personal models there have none here")
    if np.allclose(ours, stored, rtol=0, atol=STORED_PRECISION, equal_nan=True):
        return of_rounds.remarking("Its personal models have the same recalls")
    gap = mean_gap(ours, stored)
    difference = f"its personal models' recalls are {per_cent(gap)} off on average"
    if has_same_rounding:
        return CheckOutcome("different", f"{difference}, though both round alike")
    allowed = explained_gap(gap, ours, twins)
    if gap > allowed:
        explained = f"where rounding explains {per_cent(allowed)}"
        return CheckOutcome("different", f"{difference}, {explained}")
    remark = f"Rounding explains that {difference}"
    return CheckOutcome("equal to rounding", of_rounds.reason).remarking(remark)


def explained_gap(gap: float, ours: Recalls, twins: Iterable[Recalls]) -> float:
    """Return the gap that rounding explains. No twin is trained once that is as wide as `gap`."""
    allowed = USUAL_TOLERANCE
    if gap <= allowed:
        return allowed
    for twin in twins:
        allowed = max(allowed, MARGIN * mean_gap(ours, twin))
        if gap <= allowed:
            break
    return allowed


def mean_gap(ours: Recalls, other: Recalls) -> float:
    """Return the mean of the recalls' gaps. One image can move a single recall a long way."""
    return float(np.nanmean(np.abs(ours - other)))
