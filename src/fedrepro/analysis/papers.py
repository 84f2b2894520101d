"""What the papers print: the names of their rows, and their accuracies."""

import csv
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from math import nan
from typing import Any

from fedrepro.analysis.studies import Arm, Study

DATASETS = {
    "svhn": "SVHN",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "fashion-mnist": "Fashion-MNIST",
    "isic2018": "ISIC 2018",
}


@dataclass(frozen=True)
class Row:
    """A row of a paper's table or a line of its figure, known by method and changes."""

    name: str
    method: str
    changes: dict[str, Any] = field(default_factory=dict)
    printed_as: str = ""
    """Its name in published.csv, if that is not the method's."""

    def arm(self, study: Study) -> Arm | None:
        return study.find(self.method, **self.changes)


FEDCOR = Row("FedCor", "fedcor")
SELECTORS = [FEDCOR, Row("Pow-d", "powd"), Row("AFL", "afl"), Row("Rand", "random")]
CENTRAL = Row("Central training", "central")

UPPER = Row("FedAvg, upper bound", "fedavg-upper")
LOWER = Row("FedAvg, lower bound", "fedavg-lower")
RESIDUAL = Row("FedAvg+", "fedavg-residual")
FEDIRM = Row("FedIRM", "fedirm")
CONSIST = Row("Fed-Consist", "fed-consist")
CONSIST_FIXED = Row("Fed-Consist+", "fed-consist-fixed")
RSCFED = Row("RSCFed", "rscfed")
CBAFED = Row("CBAFed", "cbafed")
METHODS = [UPPER, LOWER, RESIDUAL, FEDIRM, CONSIST, CONSIST_FIXED, RSCFED, CBAFED]

_NO_CONNECTION = {"local_connection": False, "server_connection": False}
_NO_TAIL = {"tail_classes": False, **_NO_CONNECTION}
ABLATION = [
    Row("Fixed labels", "cbafed", {"balanced_thresholds": False, **_NO_TAIL}, "fixed labels"),
    Row("With thresholds", "cbafed", _NO_TAIL, "+ thresholds"),
    Row("With tail classes", "cbafed", _NO_CONNECTION, "+ tail"),
    Row("With connections", "cbafed", {}, "+ connection"),
]

FIXED_ONCE = Row("Fixed, 1 epoch", "pseudo-label")
PER_BATCH = [
    Row("Per batch, 1 epoch", "pseudo-label", {"labelling": "per-batch"}),
    Row("Per batch, 5 epochs", "pseudo-label", {"labelling": "per-batch", "unlabelled_epochs": 5}),
]
OTHER_STRATEGIES = [
    *PER_BATCH,
    Row("Fixed, 5 epochs", "pseudo-label", {"unlabelled_epochs": 5}),
    Row("Relabelled, 5 epochs", "pseudo-label", {"labelling": "per-epoch", "unlabelled_epochs": 5}),
]

# Figure 4's symbol for each setting, and its divisor: the paper's cut-off is β over ten classes.
SENSITIVITY = {
    "base_threshold": ("tau", 1),
    "max_threshold": ("tau_h", 1),
    "tail_cutoff": ("beta", 10),
}

_SOURCES = {
    "fedcor/central": "section 5.1",
    "cbafed/table-1": "table 1",
    "cbafed/table-2": "table 2",
    "cbafed/table-3": "table 3",
    "cbafed/table-4": "table 4",
}


@cache
def _printed() -> dict[tuple[str, str, str], float]:
    lines = (files("fedrepro.analysis") / "published.csv").read_text("utf-8").splitlines()
    return {
        (row["source"], row["dataset"], row["row"]): float(row["accuracy_percent"])
        for row in csv.DictReader(lines)
    }


def printed(experiment: str, dataset: str, row: Row) -> float:
    """The paper's accuracy in per cent, or NaN where it gives none."""
    key = (_SOURCES.get(experiment, ""), dataset, row.printed_as or row.method)
    return _printed().get(key, nan)


def printed_sweep(setting: str) -> dict[float, float]:
    """CBAFed's Figure 4: the accuracy in per cent at each value of a setting."""
    symbol, divisor = SENSITIVITY[setting]
    return {
        round(float(row.partition("=")[2]) / divisor, 9): accuracy
        for (_, _, row), accuracy in _printed().items()
        if row.startswith(f"{symbol}=")
    }


def published(study: Study, arm: Arm) -> float:
    """The paper's accuracy in per cent for what this arm stands for, or NaN."""
    experiment, dataset = study.entry.experiment, study.entry.paper_dataset
    if study.own:
        return nan
    if experiment == "cbafed/figure-4":
        for setting in SENSITIVITY:
            if arm in sensitivity_arms(study, setting):
                return printed_sweep(setting).get(arm.sweep[setting], nan)
    for row in ABLATION if experiment == "cbafed/table-4" else [*METHODS, CENTRAL]:
        if (arm.method, arm.changes) == (row.method, row.changes):
            return printed(experiment, dataset, row)
    return nan


def sensitivity_arms(study: Study, setting: str, method: str = "cbafed") -> list[Arm]:
    """The arms that sweep one setting of a method and change nothing else."""
    return [
        arm
        for arm in study.arms
        if arm.method == method and set(arm.sweep) == {setting} and set(arm.changes) <= {setting}
    ]
