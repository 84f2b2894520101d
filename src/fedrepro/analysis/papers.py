"""What the papers print: the names of their rows, and their accuracies."""

from __future__ import annotations

import csv
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from math import inf, nan
from typing import TYPE_CHECKING, Any

from fedrepro.store.manifest import RunEntry, StudyEntry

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

ACCURACY_TABLES = {
    "fedcor/central": ("FedCor: central training", [CENTRAL]),
    "cbafed/table-1": ("CBAFed's Table 1: one labelled client", METHODS),
    "cbafed/table-2": ("CBAFed's Table 2: ViT-Tiny", METHODS),
    "cbafed/table-3": ("CBAFed's Table 3: two labelled clients", METHODS),
    "cbafed/table-4": ("CBAFed's Table 4: adding one part at a time", ABLATION),
}
REPEATS = {"fedcor/refit-sweep", "fedcor/anneal-sweep", "fedcor/gaussian-check"}
"""Experiments whose partition and embeddings repeat those of FedCor's main comparison."""

_SOURCES = {
    "fedcor/central": "section 5.1",
    "cbafed/table-1": "table 1",
    "cbafed/table-2": "table 2",
    "cbafed/table-3": "table 3",
    "cbafed/table-4": "table 4",
}


def table_name(experiment: str) -> str:
    return experiment.replace("/", "-").replace("comparison", "rounds-to-target")


def shows_toy_case(studies: list[StudyEntry]) -> bool:
    """It trains nothing, so it goes with the studies that test FedCor's other claims."""
    papers = (each for each in studies if each.paper == "fedcor" and not each.own)
    return any(is_row(run, [FEDCOR]) for study in papers for run in study.runs)


def is_row(run: RunEntry, rows: list[PaperRow]) -> bool:
    return any((run.method, run.changes) == (row.method, row.changes) for row in rows)


def tabulated(studies: list[StudyEntry], experiment: str, rows: list[PaperRow]) -> list[StudyEntry]:
    """The studies that have a place in one of the papers' tables."""
    found = [
        study
        for study in studies
        if study.experiment == experiment and not study.own
        if any(is_row(run, rows) for run in study.runs)
        if rows is not SELECTORS or study.settings.get("target") is not None
    ]
    # Table 4's rows may also be run beside those of Table 1.
    return found + (tabulated(studies, "cbafed/table-1", rows[:-1]) if rows is ABLATION else [])


def on_leaderboards(studies: list[StudyEntry]) -> dict[str, list[StudyEntry]]:
    """The studies of each: those of its experiment that are as the presets have them."""
    selecting = tabulated(studies, "fedcor/comparison", SELECTORS)
    labelling = [each for each in studies if each.experiment == "few-labels/scenarios"]
    return {
        name: [each for each in found if not each.reductions]
        for name, found in [
            ("leaderboard-selectors", selecting),
            ("leaderboard-few-labels", labelling),
        ]
    }


@cache
def _printed() -> dict[tuple[str, str, str], float]:
    lines = (files("fedrepro.analysis") / "published.csv").read_text("utf-8").splitlines()
    return {
        (row["source"], row["dataset"], row["row"]): float(row["accuracy_percent"])
        for row in csv.DictReader(lines)
    }


def printed(experiment: str, dataset: str, row: PaperRow) -> float:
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


def published(study: StudyResults, variant: VariantResults) -> float:
    """The paper's accuracy in per cent for this variant at these very settings, or NaN."""
    experiment, dataset = study.entry.experiment, study.entry.paper_dataset
    if study.entry.own or study.entry.reductions:
        return nan
    if experiment == "cbafed/figure-4":
        for setting in SENSITIVITY:
            if variant in sweep_of(study, setting):
                return printed_sweep(setting).get(variant.sweep[setting], nan)
    for row in ABLATION if experiment == "cbafed/table-4" else [*METHODS, CENTRAL]:
        if (variant.method, variant.changes) == (row.method, row.changes):
            return printed(experiment, dataset, row)
    return nan


def by_labelled_images(study: StudyResults, row: PaperRow) -> dict[int | str, VariantResults]:
    """From the fewest up to `all`."""
    found = {v.sweep["labelled_images"]: v for v in sweep_of(study, "labelled_images", row.method)}
    return {
        count: found[count]
        for count in sorted(found, key=lambda count: inf if count == "all" else count)
    }


def sweep_of(study: StudyResults, setting: str, method: str = "cbafed") -> list[VariantResults]:
    """The variants that sweep one setting of a method and change nothing else."""
    return [
        each
        for each in study.variants
        if each.method == method and set(each.sweep) == {setting} and set(each.changes) <= {setting}
    ]
