"""What a run has measured so far. It alone compares pseudo labels with the truth."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Labels = NDArray[np.int64]

TESTED = ["accuracy", "balanced_accuracy", "auc", "loss", "validation_accuracy"]
VALIDATED = ["validation_balanced_accuracy", "validation_auc"]
"""Only a run with a validation split has these columns."""
STEPS = ["local_steps", "server_steps"]
"""Only a run with few labels has these, and not in the rounds that an older version trained."""
TRAIN_LOSS = "train_loss"
STEP_LOSS = "(step loss)"
"""A row keeps our `train_loss` under this name, apart from one that a plug-in counts."""
COUNTED = ["client_trainings", "loss_reports", "pseudo_share", "pseudo_precision", "tail_images"]
COLUMNS = ["phase", "round", *TESTED, *COUNTED]
COUNTABLE = {"client_trainings", "loss_reports", "tail_images"}
TAKEN_COLUMNS = {*COLUMNS, *VALIDATED, "study", "method", "label", "seed", "key"} - COUNTABLE
TAKEN_ARRAYS = {
    *("class_counts", "sizes", "labelled", "classes", "selections", "sites", "shared_lesions"),
    *("label_counts", "client_recalls", "validation_client_recalls"),
}
NAME = re.compile(r"\w[\w .-]*")


def storable(value: object) -> NDArray[Any] | None:
    """Return it as an array of numbers or text, if it is one."""
    with suppress(ValueError, TypeError, RuntimeError):
        if hasattr(value, "detach"):  # a tensor; planning reads this file, and imports no torch
            value = value.detach().cpu().numpy()
        array = np.array(value)
        return array if array.dtype.kind in "biufU" else None
    return None


def check_name(name: str, taken: set[str]) -> None:
    if name in taken:
        raise ValueError(f"the name '{name}' is taken by fedrepro's own results")
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise ValueError(f"{name!r} is no name of letters, digits, spaces and _ . -")


@dataclass
class History:
    classes: int
    selections: Labels
    rows: list[dict[str, Any]] = field(default_factory=list)
    series: dict[str, list[Any]] = field(default_factory=dict)
    tally: Counter[str] = field(default_factory=Counter)
    reports: dict[int, tuple[Labels, Labels]] = field(default_factory=dict)
    watched: int | None = None

    def log(self, name: str, value: ArrayLike) -> None:
        check_name(name, TAKEN_ARRAYS)
        if (array := storable(value)) is None:
            raise ValueError(f"'{name}' must be a number or an array of one shape")
        if (series := self.series.setdefault(name, [])) and series[0].shape != array.shape:
            shapes = f"the shape {series[0].shape}, and now {array.shape}"
            raise ValueError(f"'{name}' was logged with {shapes}. Pad it to one shape")
        series.append(array)

    def count(self, column: str, amount: float) -> None:
        check_name(column, TAKEN_COLUMNS)
        number, kinds = storable(amount), "biu" if column in COUNTABLE else "biuf"
        if number is None or number.shape or number.dtype.kind not in kinds:
            raise ValueError(f"'{column}' cannot count {amount!r}")
        self.tally[column] += number.item()

    def table(self) -> list[dict[str, Any]]:
        """Rows with the same columns. One that a plug-in counts is 0 where it counted nothing."""
        rows = self.rows_with_train_loss()
        others = (name for row in rows for name in row if name not in COLUMNS)
        blank = {name: None if name in VALIDATED + STEPS else 0 for name in others}
        return [dict.fromkeys(COLUMNS) | blank | row for row in rows]

    def rows_with_train_loss(self) -> list[dict[str, Any]]:
        """A plug-in that counts `train_loss` has the whole column, so that no curve mixes two."""
        is_counted = any(row.get(TRAIN_LOSS) is not None for row in self.rows)
        rows = [dict(row) for row in self.rows]
        for row in rows:
            step_loss = row.pop(STEP_LOSS, None)
            if not is_counted:
                row[TRAIN_LOSS] = step_loss
        return rows

    def report(self, round: int, client: int, pseudo: Labels, truth: Labels) -> None:
        """A client's last report of a round counts. In round 1, one client's are all kept."""
        self.reports[client] = pseudo, truth
        self.watched = client if self.watched is None else self.watched
        if round == 1 and client == self.watched:
            self.log("first_round_precision", precision(pseudo, truth))

    def close_round(self, phase: str, round: int, measured: dict[str, float]) -> None:
        row: dict[str, Any] = {"phase": phase, "round": round, **measured}
        if self.reports:
            pseudo, truth = map(np.concatenate, zip(*self.reports.values(), strict=True))
            kept = pseudo >= 0
            row |= {"pseudo_share": kept.mean(), "pseudo_precision": precision(pseudo, truth)}
            self.log("pseudo_counts", np.bincount(pseudo[kept], minlength=self.classes))
            if (truth >= 0).all():
                correct = pseudo[pseudo == truth]
                self.log("pseudo_correct", np.bincount(correct, minlength=self.classes))
        self.rows.append({"client_trainings": 0, "loss_reports": 0, **self.tally, **row})
        self.tally, self.reports = Counter(), {}


def precision(pseudo: Labels, truth: Labels) -> float:
    judged = (pseudo >= 0) & (truth >= 0)
    return float((pseudo == truth)[judged].mean()) if judged.any() else np.nan
