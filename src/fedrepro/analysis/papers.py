"""What the papers print: the names of their rows, and their accuracies."""

from __future__ import annotations

import csv
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from math import inf, nan
from typing import TYPE_CHECKING, Any

from fedrepro.store.manifest import StudyEntry, VariantEntry

if TYPE_CHECKING:  # so that planning does not wait for pandas
    from fedrepro.analysis.studies import StudyResults, VariantResults

DATASETS = {
    "svhn": "SVHN",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "fashion-mnist": "Fashion-MNIST",
    "isic2018": "ISIC 2018",
}
PARTITIONS = {"2spc": "2SPC", "1spc": "1SPC", "dir": "Dir"}
FEDCOR_DATA = ["fashion-mnist", "cifar10"]
FEDCOR_PARTITIONS = {
    f"fedcor/{data}-{partition}": name
    for data in FEDCOR_DATA
    for partition, name in PARTITIONS.items()
}
"""The partition of each preset of FedCor's main comparison."""
NAMES = {
    "fedcor": "FedCor",
    "cbafed": "CBAFed",
    "hics": "HiCS-FL",
    "niid-bench": "NIID-Bench",
    "few-labels": "Few labels",
    "sage": "SAGE",
}
"""For each file of presets."""


@dataclass(frozen=True)
class PaperRow:
    """A row of a paper's table or a line of its figure, known by method and changes."""

    name: str
    method: str
    changes: dict[str, Any] = field(default_factory=dict)
    printed_as: str = ""
    """Its name in published.csv, if that is not the method's."""

    def variant(self, study: StudyResults) -> VariantResults | None:
        return study.find(self.method, **self.changes)


FEDCOR = PaperRow("FedCor", "fedcor")
SELECTORS = [FEDCOR, PaperRow("Pow-d", "powd"), PaperRow("AFL", "afl"), PaperRow("Rand", "random")]
CENTRAL = PaperRow("Central training", "central")
GAUSSIAN_CHECK = PaperRow("Gaussian check", "gaussian-check")

UPPER = PaperRow("FedAvg, upper bound", "fedavg-upper")
LOWER = PaperRow("FedAvg, lower bound", "fedavg-lower")
RESIDUAL = PaperRow("FedAvg+", "fedavg-residual")
FEDIRM = PaperRow("FedIRM", "fedirm")
CONSIST = PaperRow("Fed-Consist", "fed-consist")
CONSIST_FIXED = PaperRow("Fed-Consist+", "fed-consist-fixed")
RSCFED = PaperRow("RSCFed", "rscfed")
CBAFED = PaperRow("CBAFed", "cbafed")
METHODS = [UPPER, LOWER, RESIDUAL, FEDIRM, CONSIST, CONSIST_FIXED, RSCFED, CBAFED]

_NO_CONNECTION = {"local_connection": False, "server_connection": False}
_NO_TAIL = {"tail_classes": False, **_NO_CONNECTION}
ABLATION = [
    PaperRow("Fixed labels", "cbafed", {"balanced_thresholds": False, **_NO_TAIL}, "fixed labels"),
    PaperRow("With thresholds", "cbafed", _NO_TAIL, "+ thresholds"),
    PaperRow("With tail classes", "cbafed", _NO_CONNECTION, "+ tail"),
    PaperRow("With connections", "cbafed", {}, "+ connection"),
]

FLEXMATCH = PaperRow("FlexMatch's thresholds", "flexmatch")
WITH_FEW_LABELS = [LOWER, CBAFED]

FIXED_ONCE = PaperRow("Fixed, 1 epoch", "pseudo-label")
PER_BATCH = [
    PaperRow("Per batch, 1 epoch", "pseudo-label", {"labelling": "per-batch"}),
    PaperRow(
        "Per batch, 5 epochs", "pseudo-label", {"labelling": "per-batch", "unlabelled_epochs": 5}
    ),
]
OTHER_STRATEGIES = [
    *PER_BATCH,
    PaperRow("Fixed, 5 epochs", "pseudo-label", {"unlabelled_epochs": 5}),
    PaperRow(
        "Relabelled, 5 epochs", "pseudo-label", {"labelling": "per-epoch", "unlabelled_epochs": 5}
    ),
]

# Figure 4's symbol for each setting, and its divisor: the paper's cut-off is β over ten classes.
SENSITIVITY = {
    "base_threshold": ("tau", 1),
    "max_threshold": ("tau_h", 1),
    "tail_cutoff": ("beta", 10),
}


@dataclass(frozen=True, eq=False)
class PaperTable:
    name: str
    experiment: str
    title: str
    rows: list[PaperRow]
    source: str = ""
    """Its name in published.csv."""


def cbafed_table(number: int, subject: str, rows: list[PaperRow]) -> PaperTable:
    title = f"CBAFed's Table {number}: {subject}"
    return PaperTable(
        f"cbafed-table-{number}", f"cbafed/table-{number}", title, rows, f"table {number}"
    )


FEDCOR_TABLE = PaperTable(
    "fedcor-rounds-to-target", "fedcor/comparison", "FedCor: rounds to target", SELECTORS
)
TABLE_1 = cbafed_table(1, "one labelled client", METHODS)
TABLE_4 = cbafed_table(4, "adding one part at a time", ABLATION)
TABLES = [
    FEDCOR_TABLE,
    PaperTable(
        "fedcor-central", "fedcor/central", "FedCor: central training", [CENTRAL], "section 5.1"
    ),
    TABLE_1,
    cbafed_table(2, "ViT-Tiny", METHODS),
    cbafed_table(3, "two labelled clients", METHODS),
    TABLE_4,
]
REPEATS = {"fedcor/refit-sweep", "fedcor/anneal-sweep", "fedcor/gaussian-check"}
"""Experiments whose partition and embeddings repeat those of FedCor's main comparison."""
SCENARIOS = "few-labels/scenarios"
OUR_TARGET = "A preset's target is this project's choice, and not the paper's."


def shows_toy_case(studies: list[StudyEntry]) -> bool:
    """It trains nothing, so it goes with the studies that test FedCor's other claims."""
    papers = (each for each in studies if each.paper == "fedcor" and not each.own)
    return any(is_row(run, [FEDCOR]) for study in papers for run in study.runs)


def is_row(variant: VariantEntry, rows: list[PaperRow]) -> bool:
    return any((variant.method, variant.changes) == (row.method, row.changes) for row in rows)


def having(studies: list[StudyEntry], experiment: str, rows: list[PaperRow]) -> list[StudyEntry]:
    """Return the studies that stand for an experiment of the papers, and have one of these rows."""
    standing = [study for study in studies if study.experiment == experiment and not study.own]
    return [study for study in standing if any(is_row(each, rows) for each in study.variants)]


def tabulated(studies: list[StudyEntry], table: PaperTable) -> list[StudyEntry]:
    """Return the studies that have a place in one of the papers' tables."""
    found = having(studies, table.experiment, table.rows)
    if table is FEDCOR_TABLE:
        return [study for study in found if study.settings.get("target") is not None]
    if table is TABLE_4:  # Its rows may also be run beside those of Table 1.
        return found + having(studies, TABLE_1.experiment, ABLATION[:-1])
    return found


@cache
def _printed() -> dict[tuple[str, str, str], float]:
    lines = (files("fedrepro.analysis") / "published.csv").read_text("utf-8").splitlines()
    return {
        (row["source"], row["dataset"], row["row"]): float(row["accuracy_percent"])
        for row in csv.DictReader(lines)
    }


def printed(experiment: str, dataset: str, row: PaperRow) -> float:
    """The paper's accuracy in per cent, or NaN where it gives none."""
    source = next((table.source for table in TABLES if table.experiment == experiment), "")
    key = (source, dataset, row.printed_as or row.method)
    return _printed().get(key, nan)


def printed_sweep(setting: str) -> dict[float, float]:
    """CBAFed's Figure 4: the accuracy in per cent at each value of a setting."""
    symbol, divisor = SENSITIVITY[setting]
    return {
        round(float(row.partition("=")[2]) / divisor, 9): accuracy
        for (_, _, row), accuracy in _printed().items()
        if row.startswith(f"{symbol}=")
    }


def published(study: StudyResults, variant: VariantResults) -> float:
    """The paper's accuracy in per cent for this variant at these very settings, or NaN."""
    experiment, dataset = study.entry.experiment, study.entry.paper_dataset
    if study.entry.own or study.entry.reductions:
        return nan
    if experiment == "cbafed/figure-4":
        for setting in SENSITIVITY:
            if variant in sweep_of(study, setting):
                return printed_sweep(setting).get(variant.entry.sweep[setting], nan)
    for row in ABLATION if experiment == "cbafed/table-4" else [*METHODS, CENTRAL]:
        if is_row(variant.entry, [row]):
            return printed(experiment, dataset, row)
    return nan


def by_labelled_images(study: StudyResults, row: PaperRow) -> dict[int | str, VariantResults]:
    """From the fewest up to `all`."""
    variants = sweep_of(study, "labelled_images", row.method)
    found = {variant.entry.sweep["labelled_images"]: variant for variant in variants}
    return {
        count: found[count]
        for count in sorted(found, key=lambda count: inf if count == "all" else count)
    }


def sweep_of(study: StudyResults, setting: str, method: str = "cbafed") -> list[VariantResults]:
    """The variants that sweep one setting of a method and change nothing else."""
    return [
        variant
        for variant in study.variants
        if variant.entry.method == method
        if set(variant.entry.changes) <= set(variant.entry.sweep) == {setting}
    ]
