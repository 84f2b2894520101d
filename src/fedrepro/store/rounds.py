"""Reads, writes and compares a run's rounds, as the rows of its rounds.csv."""

import csv
import io
from math import isclose, isnan
from typing import Any

RoundRow = dict[str, str]
STORED_PRECISION = 1e-6
"""Tables keep six decimals, and so does a run that was recovered from one."""


def rows_as_csv(rows: list[Any]) -> bytes:
    if not rows:
        return b""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def rows_of_csv(content: bytes) -> list[RoundRow]:
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def numbers_in(row: RoundRow) -> dict[str, float]:
    """Return a row's cells as numbers, without its phase and its empty cells."""
    measured = {name: float(cell) for name, cell in row.items() if name != "phase" and cell != ""}
    return measured | {"round": int(row["round"])}


def round_name(row: RoundRow) -> str:
    """Name a row, as in `round 3`. A supervised warm-up counts epochs."""
    unit = "epoch" if row["phase"] == "warmup" else "round"
    return f"{unit} {row['round']}"


def is_same_number(one: float, other: float) -> bool:
    return isclose(one, other, abs_tol=STORED_PRECISION) or (isnan(one) and isnan(other))


def differing_columns(row: RoundRow, other: RoundRow) -> list[str]:
    """Return the columns in which both rows have a number, and not the same one."""
    ours = numbers_in(row)
    theirs = numbers_in(other)
    shared = [name for name in ours if name in theirs]
    return [name for name in shared if not is_same_number(ours[name], theirs[name])]


def first_difference(rows: list[RoundRow], others: list[RoundRow]) -> RoundRow | None:
    """Return the first of `rows` that differs, or else the last if the two differ in length."""
    for row, other in zip(rows, others, strict=False):
        if differing_columns(row, other):
            return row
    if len(rows) != len(others):
        return rows[-1]
    return None
