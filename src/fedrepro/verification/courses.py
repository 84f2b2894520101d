"""Defines the course of a run, and words where two courses of one run differ.

`ours` is always the course that was trained here, and `theirs` the stored one.
"""

from dataclasses import dataclass

from fedrepro.store.rounds import RoundRow, differing_columns, round_name


@dataclass(frozen=True)
class Course:
    """A course is the rows of a run's rounds.csv, up to some round."""

    rows: list[RoundRow]
    diverged_round: int | None = None

    def as_far_as(self, other: "Course") -> "Course":
        """Return what is known of this course when `other` ends. That may be before it diverges."""
        if other.diverged_round or len(self.rows) < len(other.rows):
            return self
        return Course(self.rows[: len(other.rows)])

    def columns_unlike(self, other: "Course") -> set[str]:
        """Return the columns in which any round that both courses have differs."""
        columns: set[str] = set()
        for row, others_row in zip(self.rows, other.rows, strict=False):
            columns.update(differing_columns(row, others_row))
        return columns

    def without(self, columns: set[str]) -> "Course":
        """Return the course with these columns empty, so that they are not compared."""
        emptied = dict.fromkeys(columns, "")
        rows = [row | emptied for row in self.rows]
        return Course(rows, self.diverged_round)

    def measured_columns(self) -> list[str]:
        """Return the columns that are not empty throughout, in the order of their first values."""
        columns = []
        for row in self.rows:
            columns += [column for column, cell in row.items() if cell]
        return list(dict.fromkeys(columns))


def first_difference(ours: Course, theirs: Course) -> str | None:
    """Say where two courses first differ at all, if they do."""
    for our_row, their_row in zip(ours.rows, theirs.rows, strict=False):
        column = differing_column(our_row, their_row)
        if column is not None:
            here = cell_text(our_row, column)
            there = cell_text(their_row, column)
            return f"in {round_name(our_row)}, {column} is {here} here and {there} there"
    return difference_in_ending(ours, theirs)


def differing_column(our_row: RoundRow, their_row: RoundRow) -> str | None:
    """Return a column in which two rows differ, and by preference the loss."""
    only_one_was_tested = bool(our_row["loss"]) != bool(their_row["loss"])
    if only_one_was_tested:
        return "loss"
    columns = differing_columns(our_row, their_row)
    if not columns:
        return None
    return "loss" if "loss" in columns else columns[0]


def cell_text(row: RoundRow, column: str) -> str:
    cell = row.get(column)
    return f"{float(cell):.7g}" if cell else "not measured"


def difference_in_ending(ours: Course, theirs: Course) -> str | None:
    """Say how two courses end differently, if they do."""
    if ours.diverged_round != theirs.diverged_round:
        return f"it {ending(theirs)} there, and {ending(ours)} here"
    if len(ours.rows) != len(theirs.rows):
        return f"it ends in {round_name(theirs.rows[-1])} there"
    return None


def ending(course: Course) -> str:
    return f"diverges in round {course.diverged_round}" if course.diverged_round else "goes on"
