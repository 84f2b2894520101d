"""Describes what the papers print: their tables, the rows of those, and their accuracies."""

from __future__ import annotations

import csv
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import product
from math import nan
from typing import TYPE_CHECKING, Any, NamedTuple

from fedrepro.store.manifest import StudyEntry, VariantEntry

if TYPE_CHECKING:  # so that planning does not wait for pandas
    from fedrepro.analysis.study_results import StudyResults, VariantResults

NAMES = {
    "fedcor": "FedCor",
    "cbafed": "CBAFed",
    "hics": "HiCS-FL",
    "niid-bench": "NIID-Bench",
    "few-labels": "Few labels",
    "sage": "SAGE",
}
"""The report gives these names to the files of presets."""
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
    f"fedcor/{dataset}-{partition}": PARTITIONS[partition]
    for dataset, partition in product(FEDCOR_DATA, PARTITIONS)
}
"""This names the partition of each preset of FedCor's main comparison."""

REPEATS = {"fedcor/refit-sweep", "fedcor/anneal-sweep", "fedcor/gaussian-check"}
"""These experiments repeat the partition and the embeddings of FedCor's main comparison."""
SCENARIOS = "few-labels/scenarios"
SENSITIVITY_EXPERIMENT = "cbafed/figure-4"
OUR_TARGET = "A preset's target is this project's choice, and not the paper's."


@dataclass(frozen=True)
class PaperRow:
    """A row of a paper's table, or a line of its figure, is known by its method and changes."""

    name: str
    method: str
    changes: dict[str, Any] = field(default_factory=dict)
    printed_as: str = ""
    """published.csv gives the row this name, or else that of its method."""

    def matches(self, variant: VariantEntry) -> bool:
        return variant.method == self.method and variant.changes == self.changes

    def variant(self, study: StudyResults) -> VariantResults | None:
        """Return the study's variant that is this row, whatever its label."""
        for variant in study.variants:
            if self.matches(variant.entry):
                return variant
        return None


FEDCOR = PaperRow("FedCor", "fedcor")
POWD = PaperRow("Pow-d", "powd")
AFL = PaperRow("AFL", "afl")
RAND = PaperRow("Rand", "random")
FEDCORS_RIVALS = [POWD, AFL, RAND]
SELECTORS = [FEDCOR, *FEDCORS_RIVALS]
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
_NO_THRESHOLDS = {"balanced_thresholds": False, **_NO_TAIL}
FIXED_LABELS = PaperRow("Fixed labels", "cbafed", _NO_THRESHOLDS, "fixed labels")
WITH_THRESHOLDS = PaperRow("With thresholds", "cbafed", _NO_TAIL, "+ thresholds")
WITH_TAIL = PaperRow("With tail classes", "cbafed", _NO_CONNECTION, "+ tail")
WITH_CONNECTIONS = PaperRow("With connections", "cbafed", {}, "+ connection")
PARTS_OF_CBAFED = [FIXED_LABELS, WITH_THRESHOLDS, WITH_TAIL]
ABLATION = [*PARTS_OF_CBAFED, WITH_CONNECTIONS]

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


class PrintedSetting(NamedTuple):
    """This is how CBAFed's Figure 4 gives one of our settings."""

    symbol: str
    divisor: int = 1
    """Our value is the paper's divided by this number."""


SENSITIVITY = {
    "base_threshold": PrintedSetting("tau"),
    "max_threshold": PrintedSetting("tau_h"),
    # The paper's cut-off is β over ten classes.
    "tail_cutoff": PrintedSetting("beta", divisor=10),
}


@dataclass(frozen=True, eq=False)
class PaperTable:
    """A paper's table has some rows, which the report fills with our results."""

    name: str
    experiment: str
    title: str
    rows: list[PaperRow]
    source: str = ""
    """published.csv gives the table this name."""
    counts_rounds: bool = False
    """A table gives either the rounds to a target, or accuracies."""


def cbafed_table(number: int, subject: str, rows: list[PaperRow]) -> PaperTable:
    return PaperTable(
        name=f"cbafed-table-{number}",
        experiment=f"cbafed/table-{number}",
        title=f"CBAFed's Table {number}: {subject}",
        rows=rows,
        source=f"table {number}",
    )


FEDCOR_TABLE = PaperTable(
    name="fedcor-rounds-to-target",
    experiment="fedcor/comparison",
    title="FedCor: rounds to target",
    rows=SELECTORS,
    counts_rounds=True,
)
CENTRAL_TABLE = PaperTable(
    name="fedcor-central",
    experiment="fedcor/central",
    title="FedCor: central training",
    rows=[CENTRAL],
    source="section 5.1",
)
TABLE_1 = cbafed_table(1, "one labelled client", METHODS)
TABLE_2 = cbafed_table(2, "ViT-Tiny", METHODS)
TABLE_3 = cbafed_table(3, "two labelled clients", METHODS)
TABLE_4 = cbafed_table(4, "adding one part at a time", ABLATION)
TABLES = [FEDCOR_TABLE, CENTRAL_TABLE, TABLE_1, TABLE_2, TABLE_3, TABLE_4]


# Finding the studies and variants that stand for the papers' experiments and rows


def is_row(variant: VariantEntry, rows: list[PaperRow]) -> bool:
    """Return whether a variant is one of these rows."""
    return any(row.matches(variant) for row in rows)


def has_row(study: StudyEntry, rows: list[PaperRow]) -> bool:
    return any(is_row(variant, rows) for variant in study.variants)


def shows_toy_case(studies: list[StudyEntry]) -> bool:
    """Return whether a study tests FedCor. The toy case trains nothing, so it goes with those."""
    fedcor_studies = [
        study for study in studies if study.paper == "fedcor" and not study.poses_other_problem
    ]
    return any(has_row(study, [FEDCOR]) for study in fedcor_studies)


def studies_with_rows(
    studies: list[StudyEntry], experiment: str, rows: list[PaperRow]
) -> list[StudyEntry]:
    """Return the studies that stand for an experiment of the papers, and have one of these rows."""
    candidates = [
        study
        for study in studies
        if study.experiment == experiment and not study.poses_other_problem
    ]
    return [study for study in candidates if has_row(study, rows)]


def studies_in_table(studies: list[StudyEntry], table: PaperTable) -> list[StudyEntry]:
    """Return the studies that belong in one of the papers' tables."""
    members = studies_with_rows(studies, table.experiment, table.rows)
    if table.counts_rounds:
        members = [study for study in members if study.settings.get("target") is not None]
    if table is TABLE_4:
        # Its rows may also be run beside those of Table 1.
        members += studies_with_rows(studies, TABLE_1.experiment, PARTS_OF_CBAFED)
    return members


def sweep_of(study: StudyResults, setting: str, method: str = "cbafed") -> list[VariantResults]:
    """Return the variants that sweep one setting of a method, and change nothing else."""
    variants = []
    for variant in study.variants:
        entry = variant.entry
        sweeps_only_this = set(entry.sweep) == {setting} and set(entry.changes) <= {setting}
        if entry.method == method and sweeps_only_this:
            variants.append(variant)
    return variants


def by_labelled_images(study: StudyResults, row: PaperRow) -> dict[int | str, VariantResults]:
    """Return a method's variants by their number of labelled images, from the fewest to `all`."""
    variants = sweep_of(study, "labelled_images", row.method)
    by_count = {variant.entry.sweep["labelled_images"]: variant for variant in variants}
    counts = sorted(count for count in by_count if count != "all")
    if "all" in by_count:
        counts.append("all")
    return {count: by_count[count] for count in counts}


# The accuracies that the papers print, in per cent


class PrintedCell(NamedTuple):
    """This locates one accuracy in published.csv."""

    source: str
    dataset: str
    row: str


@cache
def printed_accuracies() -> dict[PrintedCell, float]:
    text = (files("fedrepro.analysis") / "published.csv").read_text("utf-8")
    accuracies = {}
    for line in csv.DictReader(text.splitlines()):
        cell = PrintedCell(line["source"], line["dataset"], line["row"])
        accuracies[cell] = float(line["accuracy_percent"])
    return accuracies


def printed_accuracy(experiment: str, dataset: str, row: PaperRow) -> float:
    """Return the paper's accuracy for a row of one of its tables, or NaN where it gives none."""
    for table in TABLES:
        if table.experiment == experiment:
            cell = PrintedCell(table.source, dataset, row.printed_as or row.method)
            return printed_accuracies().get(cell, nan)
    return nan


def printed_sweep(setting: str) -> dict[float, float]:
    """Return the accuracy at each value of a setting, from CBAFed's Figure 4."""
    in_paper = SENSITIVITY[setting]
    accuracies = {}
    for cell, accuracy in printed_accuracies().items():
        symbol, _, value = cell.row.partition("=")
        if symbol == in_paper.symbol:
            accuracies[round(float(value) / in_paper.divisor, 9)] = accuracy
    return accuracies


def printed_for_variant(study: StudyResults, variant: VariantResults) -> float:
    """Return the paper's accuracy for this variant at these very settings, or NaN."""
    if study.entry.poses_other_problem or study.entry.reductions:
        return nan
    experiment = study.entry.experiment
    if experiment == SENSITIVITY_EXPERIMENT:
        for setting in SENSITIVITY:
            if variant in sweep_of(study, setting):
                return printed_sweep(setting).get(variant.entry.sweep[setting], nan)
    rows = ABLATION if experiment == TABLE_4.experiment else [*METHODS, CENTRAL]
    for row in rows:
        if row.matches(variant.entry):
            return printed_accuracy(experiment, study.entry.paper_dataset, row)
    return nan
