"""Decides whether two courses of one run differ by more than rounding can explain.

A twin shows what rounding can do to the run. docs/verify.md gives the reasons for these numbers.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import inf, isnan, nan
from typing import Literal, Self

from fedrepro.store.rounds import STORED_PRECISION, RoundRow, round_name
from fedrepro.verification.courses import Course, difference_in_ending, first_difference

TOLERANCES = {"loss": 1e-4, "train_loss": 1e-3, "client_trainings": 0, "loss_reports": 0}
USUAL_TOLERANCE = 0.02
"""A gap within its column's tolerance passes with no twin to explain it."""
MARGIN = 5
"""A gap is put down to rounding if it is at most so many times a twin's gap."""

Twin = Iterable[Course]
"""A twin is a run with nudged weights, which yields its course as that grows."""


@dataclass(frozen=True)
class CheckOutcome:
    """This is what `verify` prints of one run."""

    word: Literal["identical", "equal to rounding", "different", "not checked"]
    reason: str

    def remarking(self, remark: str) -> Self:
        return replace(self, reason=f"{self.reason}. {remark}")


@dataclass(frozen=True)
class Excess:
    """An excess is a gap that is wider than rounding is known to make it."""

    position: int
    """The position is the index of the row in the course."""
    row: RoundRow
    column: str
    gap: float
    allowed: float

    def __str__(self) -> str:
        return (
            f"in {round_name(self.row)}, {self.column} is {per_cent(self.gap)} off, "
            f"where rounding explains {per_cent(self.allowed)}"
        )


def judge(
    ours: Course, stored: Course, has_same_rounding: bool, twins: Iterable[Twin]
) -> CheckOutcome:
    """Compare the course that was trained here with the stored one.

    `has_same_rounding` says that the stored run had this processor, libraries and kernels.
    """
    theirs = stored.as_far_as(ours)
    last_round = round_name(ours.rows[-1])
    difference = first_difference(ours, theirs)
    if not difference:
        reason = f"to six decimals, up to {last_round}"
        if ours.diverged_round:
            reason += ". Both then diverge"
        return CheckOutcome("identical", reason)
    if has_same_rounding:
        return CheckOutcome("different", f"{difference}, though both round alike")
    unexplained = unexplained_by_any(twins, ours, theirs)
    if unexplained:
        return CheckOutcome("different", unexplained)
    row_pairs = zip(ours.rows, theirs.rows, strict=False)
    widest = max(gap_in("loss", our_row, their_row) for our_row, their_row in row_pairs)
    return CheckOutcome(
        "equal to rounding",
        f"{difference}. Rounding explains each gap up to {last_round}, "
        f"and the widest in the loss is {per_cent(widest)}",
    )


def unexplained_by_any(twins: Iterable[Twin], ours: Course, theirs: Course) -> str | None:
    """Train one twin after another until they explain all. Return a difference that is left."""
    trained: list[Course] = []
    unexplained = first_unexplained(ours, theirs, trained)
    for twin in twins:
        if not unexplained:
            break
        trained.append(train_as_far_as_needed(twin, ours, theirs, trained))
        unexplained = first_unexplained(ours, theirs, trained)
    return unexplained


def train_as_far_as_needed(
    twin: Twin, ours: Course, theirs: Course, earlier_twins: list[Course]
) -> Course:
    """Follow a twin until its later rounds would have nothing left to explain."""
    ends_alike = not difference_in_ending(ours, theirs)
    for course in twin:
        remaining = excesses(ours, theirs, [*earlier_twins, course])
        if ends_alike and all(excess.position < len(course.rows) for excess in remaining):
            break
    return course


def first_unexplained(ours: Course, theirs: Course, twins: list[Course]) -> str | None:
    """Return the first difference that these twins do not explain."""
    excess = next(excesses(ours, theirs, twins), None)
    if excess:
        return str(excess)
    rounding_moves_the_ending = any(twin.diverged_round != ours.diverged_round for twin in twins)
    if rounding_moves_the_ending:
        return None
    return difference_in_ending(ours, theirs)


def excesses(ours: Course, theirs: Course, twins: list[Course]) -> Iterator[Excess]:
    """Judge each round by the furthest that any twin has strayed from us up to that round."""
    columns = compared_columns(ours, theirs)
    furthest = dict.fromkeys(columns, 0.0)
    for position, (our_row, their_row) in enumerate(zip(ours.rows, theirs.rows, strict=False)):
        twin_rows = [twin.rows[position] for twin in twins if position < len(twin.rows)]
        for column in columns:
            for twin_row in twin_rows:
                furthest[column] = max(furthest[column], gap_in(column, our_row, twin_row))
            tolerance = TOLERANCES.get(column, USUAL_TOLERANCE)
            allowed = max(tolerance, MARGIN * furthest[column])
            gap = gap_in(column, our_row, their_row)
            if gap > allowed:
                yield Excess(position, our_row, column, gap, allowed)


def compared_columns(ours: Course, theirs: Course) -> list[str]:
    """Return the loss, and then the other columns of numbers that both courses have measured."""
    their_columns = set(theirs.measured_columns()) - {"phase", "loss"}
    shared = [column for column in ours.measured_columns() if column in their_columns]
    return ["loss", *shared]


def gap_in(column: str, our_row: RoundRow, other_row: RoundRow) -> float:
    """Return how far apart two rows are in a column.

    A gap in a loss, or in a count, is relative. One in a share, such as accuracy, is not.
    """
    if column == "train_loss" and not other_row.get(column):
        return 0  # An earlier release trained that round.
    ours = float(our_row.get(column) or nan)
    other = float(other_row.get(column) or nan)
    if isnan(ours) and isnan(other):
        return 0
    if isnan(ours) or isnan(other):
        return inf
    gap = max(abs(ours - other) - STORED_PRECISION, 0)
    size = min(abs(ours), abs(other))
    least_size = STORED_PRECISION if column in ("loss", "train_loss") else 1
    return gap / max(size, least_size)


def per_cent(gap: float) -> str:
    return f"{100 * gap:.2g} %" if gap < 0.1 else f"{100 * gap:,.0f} %"
