"""What a run has measured so far. It alone compares pseudo labels with the truth."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Labels = NDArray[np.int64]

TESTED = ["accuracy", "balanced_accuracy", "auc", "loss", "validation_accuracy"]
COUNTED = ["client_trainings", "loss_reports", "pseudo_share", "pseudo_precision", "tail_images"]
COLUMNS = ["phase", "round", *TESTED, *COUNTED]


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
        self.series.setdefault(name, []).append(np.array(value))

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
