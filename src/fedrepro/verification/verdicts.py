"""Whether two courses of one run differ by more than rounding can explain.

docs/verify.md gives the measurements behind these numbers.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf, isnan, nan
from typing import Literal

from fedrepro.store.rounds import STORED_PRECISION, Row, differing_columns, round_name

TOLERANCES = {"loss": 1e-4, "train_loss": 1e-3, "client_trainings": 0, "loss_reports": 0}
USUAL_TOLERANCE = 0.02
"""These gaps pass with no twin to explain them."""
MARGIN = 5
"""How many times a twin's gap may be put down to rounding."""


@dataclass(frozen=True)
class Verdict:
    word: Literal["identical", "equal to rounding", "different", "not checked"]
    reason: str


@dataclass(frozen=True)
class Course:
    """The rows of a run, up to some round."""

    rows: list[Row]
    diverged_round: int | None = None

    def as_far_as(self, other: "Course") -> "Course":
        """Return what is known of it when `other` ends. That may be before it diverges."""
        if other.diverged_round or len(self.rows) < len(other.rows):
            return self
        return Course(self.rows[: len(other.rows)])

    def columns_unlike(self, other: "Course") -> set[str]:
        columns: set[str] = set()
        for row, others_row in zip(self.rows, other.rows, strict=False):
            columns.update(differing_columns(row, others_row))
        return columns

    def without(self, columns: set[str]) -> "Course":
        emptied = dict.fromkeys(columns, "")
        return Course([row | emptied for row in self.rows], self.diverged_round)


Twin = Iterable[Course]
"""The course of a run with nudged weights, as it grows."""


@dataclass(frozen=True)
class Excess:
    """A gap that is wider than rounding is known to make it."""

    position: int
    row: Row
    column: str
    gap: float
    allowed: float

    def __str__(self) -> str:
        gap, allowed = (per_cent(each) for each in (self.gap, self.allowed))
        where = round_name(self.row)
        return f"in {where}, {self.column} is {gap} off, where rounding explains {allowed}"


def gap_in(column: str, row: Row, other: Row) -> float:
    """A gap in a loss, or in a count, is relative. One in a share, such as accuracy, is not."""
    if column == "train_loss" and not other.get(column):  # an earlier release trained that round
        return 0
    ours, theirs = (float(each.get(column) or nan) for each in (row, other))
    if isnan(ours) and isnan(theirs):
        return 0
    if isnan(ours) or isnan(theirs):
        return inf
    gap = max(abs(ours - theirs) - STORED_PRECISION, 0)
    least_size = STORED_PRECISION if column in ("loss", "train_loss") else 1
    return gap / max(min(abs(ours), abs(theirs)), least_size)


def measured_by_both(ours: Course, theirs: Course) -> list[str]:
    """Return the columns, with the loss first. A run may have left one empty throughout."""
    columns = {column: None for row in ours.rows for column in row if row[column]}
    stored = {column for row in theirs.rows for column in row if row[column]}
    shared = [column for column in columns if column in stored - {"phase", "loss"}]
    return ["loss", *shared]


def excesses(ours: Course, theirs: Course, twins: list[Course]) -> Iterator[Excess]:
    """Judge each round by the furthest that any twin has strayed from us up to that round."""
    strayed = dict.fromkeys(measured_by_both(ours, theirs), 0.0)
    for position, (row, other) in enumerate(zip(ours.rows, theirs.rows, strict=False)):
        twins_rows = [twin.rows[position] for twin in twins if position < len(twin.rows)]
        for column in strayed:
            gaps = [gap_in(column, row, twins_row) for twins_row in twins_rows]
            strayed[column] = max([strayed[column], *gaps])
            allowed = max(TOLERANCES.get(column, USUAL_TOLERANCE), MARGIN * strayed[column])
            gap = gap_in(column, row, other)
            if gap > allowed:
                yield Excess(position, row, column, gap, allowed)


def unexplained(ours: Course, theirs: Course, twins: list[Course]) -> str | None:
    """Return the first difference that these twins do not explain."""
    for excess in excesses(ours, theirs, twins):
        return str(excess)
    is_settled = all(twin.diverged_round == ours.diverged_round for twin in twins)
    return other_ending(ours, theirs) if is_settled else None


def as_far_as_needed(twin: Twin, ours: Course, theirs: Course, earlier: list[Course]) -> Course:
    """Follow a twin until its later rounds would have nothing left to explain."""
    ends_alike = not other_ending(ours, theirs)
    for course in twin:
        left = excesses(ours, theirs, [*earlier, course])
        if ends_alike and all(excess.position < len(course.rows) for excess in left):
            break
    return course


def other_ending(ours: Course, theirs: Course) -> str | None:
    if ours.diverged_round != theirs.diverged_round:
        there, here = (ending(course) for course in (theirs, ours))
        return f"it {there} there, and {here} here"
    if len(ours.rows) != len(theirs.rows):
        return f"it ends in {round_name(theirs.rows[-1])} there"
    return None


def ending(course: Course) -> str:
    return f"diverges in round {course.diverged_round}" if course.diverged_round else "goes on"


def parting(ours: Course, theirs: Course) -> str | None:
    """Say where they first differ at all."""
    for row, other in zip(ours.rows, theirs.rows, strict=False):
        is_tested_alike = bool(row["loss"]) == bool(other["loss"])
        columns = differing_columns(row, other) if is_tested_alike else ["loss"]
        if columns:
            column = "loss" if "loss" in columns else columns[0]
            here, there = (cell_text(each.get(column, "")) for each in (row, other))
            return f"in {round_name(row)}, {column} is {here} here and {there} there"
    return other_ending(ours, theirs)


def judge(ours: Course, stored: Course, rounds_alike: bool, twins: Iterable[Twin]) -> Verdict:
    """`rounds_alike` says that the stored run had this processor, libraries and kernels."""
    theirs, end = stored.as_far_as(ours), round_name(ours.rows[-1])
    first = parting(ours, theirs)
    if not first:
        both = ". Both then diverge" if ours.diverged_round else ""
        return Verdict("identical", f"to six decimals, up to {end}{both}")
    if rounds_alike:
        return Verdict("different", f"{first}, though both round alike")
    trained: list[Course] = []
    fault = unexplained(ours, theirs, trained)
    untrained = iter(twins)
    while fault and (twin := next(untrained, None)):
        trained.append(as_far_as_needed(twin, ours, theirs, trained))
        fault = unexplained(ours, theirs, trained)
    if fault:
        return Verdict("different", fault)
    pairs = zip(ours.rows, theirs.rows, strict=False)
    widest = per_cent(max(gap_in("loss", row, other) for row, other in pairs))
    explained = f"Rounding explains each gap up to {end}, and the widest in the loss is {widest}"
    return Verdict("equal to rounding", f"{first}. {explained}")


def cell_text(cell: str) -> str:
    return f"{float(cell):.7g}" if cell else "not measured"


def per_cent(gap: float) -> str:
    return f"{100 * gap:.2g} %" if gap < 0.1 else f"{100 * gap:,.0f} %"
