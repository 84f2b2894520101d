"""Keeps what a run has measured so far. Only this module compares pseudo labels with the truth."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fedrepro import columns

Labels = NDArray[np.int64]

STEP_LOSS = "(step loss)"
"""A row keeps our `train_loss` under this name, apart from one that a plug-in counts."""
COUNTABLE = {"client_trainings", "loss_reports", "tail_images"}
"""`Server.count` may add whole numbers to these columns of ours."""
TAKEN_COLUMNS = {*columns.ROUNDS, *columns.TESTED} - COUNTABLE
"""A plug-in may not count in a column of these names."""
TAKEN_ARRAYS = {
    "class_counts",
    "classes",
    "client_recalls",
    "label_counts",
    "labelled",
    "selections",
    "shared_lesions",
    "sites",
    "sizes",
    "validation_client_recalls",
}
"""Our own details have these names, so a plug-in's may not."""
ALLOWED_NAME = re.compile(r"\w[\w .-]*")


def as_storable_array(value: object) -> NDArray[Any] | None:
    """Return a value as an array of numbers or text, or None if it is no such thing."""
    with suppress(ValueError, TypeError, RuntimeError):
        if hasattr(value, "detach"):  # a tensor; planning reads this file, and imports no torch
            value = value.detach().cpu().numpy()
        array = np.array(value)
        if array.dtype.kind in "biufU":
            return array
    return None


def check_name(name: str, taken: set[str]) -> None:
    """Refuse a plug-in's name for a column or a series, if it is taken or has odd characters."""
    if name in taken:
        raise ValueError(f"the name '{name}' is taken by fedrepro's own results")
    if not (isinstance(name, str) and ALLOWED_NAME.fullmatch(name)):
        raise ValueError(f"{name!r} is no name of letters, digits, spaces and _ . -")


@dataclass
class History:
    """A history has a row for each finished round, and gathers the current round's."""

    classes: int
    selections: Labels
    """`selections` counts how often each client has been selected."""
    rows: list[dict[str, Any]] = field(default_factory=list)
    series: dict[str, list[Any]] = field(default_factory=dict)
    """A series is the list of the arrays that have been logged under one name."""
    tally: Counter[str] = field(default_factory=Counter)
    """The tally has the current round's counts, by column."""
    reports: dict[int, tuple[Labels, Labels]] = field(default_factory=dict)
    """A report pairs a client's latest pseudo labels in this round with the true ones."""
    watched: int | None = None
    """The first client to report is watched: the precision of each report in round 1 is logged."""

    def log(self, name: str, value: ArrayLike) -> None:
        """Append a number or an array to a series."""
        check_name(name, TAKEN_ARRAYS)
        array = as_storable_array(value)
        if array is None:
            raise ValueError(f"'{name}' must be a number or an array of one shape")
        series = self.series.setdefault(name, [])
        if series and series[0].shape != array.shape:
            shapes = f"the shape {series[0].shape}, and now {array.shape}"
            raise ValueError(f"'{name}' was logged with {shapes}. Pad it to one shape")
        series.append(array)

    def count(self, column: str, amount: float) -> None:
        """Add to a column of the current round."""
        check_name(column, TAKEN_COLUMNS)
        number = as_storable_array(amount)
        allowed_kinds = "biu" if column in COUNTABLE else "biuf"
        if number is None or number.shape or number.dtype.kind not in allowed_kinds:
            raise ValueError(f"'{column}' cannot count {amount!r}")
        self.tally[column] += number.item()

    def table(self) -> list[dict[str, Any]]:
        """Return the rows, all with the same columns."""
        rows = self.rows_with_train_loss()
        blank_row: dict[str, Any] = dict.fromkeys(columns.RECORDED)
        for row in rows:
            for column in row:
                if column not in blank_row:
                    blank_row[column] = blank_value(column)
        return [blank_row | row for row in rows]

    def rows_with_train_loss(self) -> list[dict[str, Any]]:
        """Return the rows, with the steps' mean loss as their `train_loss`.

        A plug-in that counts `train_loss` has the whole column, so that no curve mixes two.
        """
        is_counted = any(row.get(columns.TRAIN_LOSS) is not None for row in self.rows)
        rows = [dict(row) for row in self.rows]
        for row in rows:
            step_loss = row.pop(STEP_LOSS, None)
            if not is_counted:
                row[columns.TRAIN_LOSS] = step_loss
        return rows

    def report(self, round: int, client: int, pseudo: Labels, truth: Labels) -> None:
        """Take in a client's pseudo labels, in place of any that it has reported in this round."""
        self.reports[client] = pseudo, truth
        if self.watched is None:
            self.watched = client
        if round == 1 and client == self.watched:
            self.log("first_round_precision", precision(pseudo, truth))

    def close_round(self, phase: str, round: int, measured: dict[str, float]) -> None:
        """Add the current round's row, and begin the next round's counts and reports."""
        row: dict[str, Any] = {"client_trainings": 0, "loss_reports": 0, **self.tally}
        row |= {"phase": phase, "round": round, **measured}
        if self.reports:
            row |= self.score_reports()
        self.rows.append(row)
        self.tally = Counter()
        self.reports = {}

    def score_reports(self) -> dict[str, float]:
        """Log this round's pseudo labels by class, and return the columns that score them."""
        pseudo = np.concatenate([labels for labels, _ in self.reports.values()])
        truth = np.concatenate([labels for _, labels in self.reports.values()])
        is_kept = pseudo >= 0
        self.log("pseudo_counts", np.bincount(pseudo[is_kept], minlength=self.classes))
        if (truth >= 0).all():
            correct = pseudo[pseudo == truth]
            self.log("pseudo_correct", np.bincount(correct, minlength=self.classes))
        return {"pseudo_share": is_kept.mean(), "pseudo_precision": precision(pseudo, truth)}


def blank_value(column: str) -> int | None:
    """Return an optional column's value in a round that lacks it: None, or 0 for most counts."""
    if column in columns.TESTED or column in columns.STEP_COUNTS:
        return None
    return 0


def precision(pseudo: Labels, truth: Labels) -> float:
    """Return the share of pseudo labels that are right, among those whose truth is known."""
    is_judged = (pseudo >= 0) & (truth >= 0)
    if not is_judged.any():
        return np.nan
    return float((pseudo == truth)[is_judged].mean())
