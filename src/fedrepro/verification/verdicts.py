"""Whether two sets of one run's rounds differ by more than rounding can explain.

docs/verify.md gives the measurements behind these numbers.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf, sqrt
from statistics import fmean, stdev
from typing import Literal

from scipy import stats

from fedrepro.store.integrity import Row, first_difference, place
from fedrepro.verification.afresh import Twins

TOLERANCE, LATE_TOLERANCE = 1e-4, 0.1
"""The relative gaps in loss that pass without further trial, in the first round and the last."""
MARGIN = 5
"""How many times a nudged twin's gap may be put down to rounding."""
ACCURACY_TOLERANCE = 0.02
COUNTS = ("client_trainings", "loss_reports")
MIN_SEEDS, CONFIDENCE = 3, 0.99


@dataclass(frozen=True)
class Verdict:
    word: Literal["identical", "equal to rounding", "different", "not checked"]
    reason: str


def tested(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.get("loss")]


def loss_gap(row: Row, other: Row) -> float:
    ours, theirs = float(row["loss"]), float(other["loss"])
    return max(abs(ours - theirs) - 1e-6, 0) / max(ours, theirs, 1e-6)  # six decimals are stored


def twin_gap(row: Row, twin: list[Row]) -> float:
    same_place = (each for each in tested(twin) if place(each) == place(row))
    return next((loss_gap(row, each) for each in same_place), inf)


def early_pairs(ours: list[Row], theirs: list[Row]) -> Iterable[tuple[Row, Row]]:
    """In each phase that both begin alike: the starting model, and the first trained one."""
    pairs = list(zip(tested(ours), tested(theirs), strict=False))
    for phase in dict.fromkeys(row["phase"] for row in ours):
        in_phase = [pair for pair in pairs if pair[0]["phase"] == phase]
        yield from in_phase[:2]
        if first_difference([row for row, _ in in_phase], [row for _, row in in_phase]):
            return


def loss_fault(row: Row, other: Row, allowed: float, twins: Iterable[list[Row]]) -> str | None:
    """Twins are trained only until one explains the gap."""
    gap, twins = loss_gap(row, other), iter(twins)
    while gap > allowed and (twin := next(twins, None)):
        allowed = max(allowed, MARGIN * twin_gap(row, twin))
    if gap <= allowed:
        return None
    return f"the loss is {share(gap)} off in {place(row)}, where rounding explains {share(allowed)}"


def early_fault(row: Row, other: Row, twins: Twins) -> str | None:
    for name in COUNTS:
        if int(row[name]) != int(other[name]):
            return f"{name} is {row[name]} in {place(row)}, and not {other[name]}"
    accuracy_gap = abs(float(row["accuracy"]) - float(other["accuracy"]))
    if loss_gap(row, other) <= TOLERANCE and accuracy_gap > ACCURACY_TOLERANCE:
        return f"in {place(row)} the loss is the same, but not the accuracy"
    return loss_fault(row, other, TOLERANCE, twins.early(row["phase"]) if int(row["round"]) else ())


def late_accuracy(rows: list[Row], length: int) -> float:
    """Over the last tenth of the first `length` rows, as one round can be a lucky one."""
    last = tested(rows[:length])
    last = [row for row in last if row["phase"] == last[-1]["phase"]]
    return fmean(float(row["accuracy"]) for row in last[-1 - len(last) // 10 :])


def seed_allowance(accuracies: list[float]) -> float:
    """How far apart two seeds may be, from the t distribution of their difference."""
    quantile = stats.t.ppf((1 + CONFIDENCE) / 2, len(accuracies) - 1)
    return max(float(quantile) * sqrt(2) * stdev(accuracies), ACCURACY_TOLERANCE)


def judge(ours: list[Row], theirs: list[Row], seeds: list[list[Row]], twins: Twins) -> Verdict:
    """`seeds` has the stored rows of each seed of this variant."""
    length, end = len(ours), place(ours[-1])
    if not (parting := first_difference(ours, theirs := theirs[:length])):
        return Verdict("identical", f"to six decimals, up to {end}")
    if [*map(place, tested(ours))] != [*map(place, tested(theirs))]:
        return Verdict("different", f"up to {end}, other rounds were tested")
    for row, other in early_pairs(ours, theirs):
        if fault := early_fault(row, other, twins):
            return Verdict("different", fault)
    last = tested(ours)[-1], tested(theirs)[-1]
    gap = abs(late_accuracy(ours, length) - late_accuracy(theirs, length))
    reason = f"they part in {place(parting)}. By {end} the loss is "
    reason += f"{share(loss_gap(*last))} off, and accuracy {100 * gap:.2f} points"
    accuracies = [late_accuracy(rows, length) for rows in seeds if len(rows) >= length]
    if len(accuracies) < MIN_SEEDS or (allowed := seed_allowance(accuracies)) > 0.5:
        fault = loss_fault(*last, LATE_TOLERANCE, twins.late())
        return Verdict("different", fault) if fault else Verdict("equal to rounding", reason)
    reason += f". Two seeds may be {100 * allowed:.1f} apart"
    return Verdict("different" if gap > allowed else "equal to rounding", reason)


def share(fraction: float) -> str:
    return f"{float(f'{100 * fraction:.2g}'):g} %" if fraction >= 1e-6 else "under 0.0001 %"
