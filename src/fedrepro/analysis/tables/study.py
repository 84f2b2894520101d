"""The tables that any study gets, with a row for each of its variants."""

from collections.abc import Callable, Sequence

import pandas as pd

from fedrepro.analysis import papers
from fedrepro.analysis.metrics import CHOICES, EARLY_ROUNDS, LAST_TENTH, Metric
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.text import MISSING, number, spread

Column = Callable[[VariantResults], str] | Metric
"""What gives its cells. A metric's best one is bold."""

SPREAD = "Mean ± standard deviation over seeds."
TENTH = "The last tenth is the mean over that part of the rounds, or of a warm-up's epochs."
CENSORING = (
    "The target is this project's choice, not the paper's. A run that never reaches it counts at "
    "the whole round budget, so a mean is a lower bound unless every run reached it."
)


def study_tables(study: StudyResults) -> list[Table]:
    """The main one comes first."""
    tables = [accuracy_table(study)]
    if study.target is not None:
        is_main = study.metric in (CHOICES["accuracy"], CHOICES["rounds_to_target"])
        tables.insert(0 if is_main else 1, target_table(study))
    if any(len(each["final_pseudo_share"]) for each in study.variants):
        tables.append(pseudo_label_table(study))
    return tables


def accuracy_table(study: StudyResults) -> Table:
    columns: dict[str, Column] = {
        "Last round (%)": CHOICES["accuracy"],
        "Last tenth (%)": _mean(LAST_TENTH.column, 100),
        "Published (%)": lambda variant: number(papers.published(study, variant), 2),
        "Validation (%)": _mean("final_validation_accuracy", 100),
        "Best round (%)": _mean("best_accuracy", 100),
        "Balanced (%)": CHOICES["balanced_accuracy"],
        "Macro AUC": CHOICES["auc"],
    }
    if study.metric == CHOICES["mean_accuracy"]:
        columns["Mean over rounds (%)"] = study.metric
    columns = dict(sorted(columns.items(), key=lambda each: each[1] != study.metric))
    legend = (
        f"{SPREAD} {TENTH} The best round is chosen on the test set, which flatters it. Columns "
        "that name no round are at the last. Diverged runs have no accuracy."
    )
    if study.entry.experiment == "cbafed/figure-4" and not study.entry.reductions:
        legend += " Published values are read off the paper's plot."
    return _table(study, "accuracy", "test accuracy", columns, legend)


def target_table(study: StudyResults) -> Table:
    early = min(EARLY_ROUNDS, study.entry.settings["rounds"])
    columns: dict[str, Column] = {
        "Reached": reached,
        "Rounds": CHOICES["rounds_to_target"],
        "Client trainings": _mean("client_trainings_to_target", digits=0),
        "Loss reports": _mean("loss_reports_to_target", digits=0),
        f"Accuracy over rounds 1–{early} (%)": Metric("", "mean_accuracy_first_100"),
    }
    if any("target" in each.changes for each in study.variants):
        columns = {"Target (%)": lambda variant: number(100 * variant["target"].mean()), **columns}
    legend = f"{SPREAD} {CENSORING} Client trainings include FedCor's probe cohorts."
    return _table(study, "target", f"cost to reach {target_words(study)}", columns, legend)


def pseudo_label_table(study: StudyResults) -> Table:
    columns: dict[str, Column] = {
        "Unlabelled images kept (%)": _mean("final_pseudo_share", 100),
        "Their labels' precision (%)": _mean("final_pseudo_precision", 100),
        "Models sent per round": _mean("models_sent_per_round"),
        "Steps per round": steps_per_round,
    }
    legend = f"{SPREAD} Pseudo labels are those of the last round."
    return _table(study, "pseudo-labels", "pseudo labels and models sent", columns, legend)


def steps_per_round(variant: VariantResults) -> str:
    rounds = variant.rounds.query("phase == 'train' and round > 0")
    steps = rounds.groupby("seed")["local_steps"].mean() if "local_steps" in rounds else None
    return MISSING if steps is None else spread(steps.dropna(), digits=0)


def target_words(study: StudyResults) -> str:
    return f"{100 * (study.target or 0):.4g} %"


def reached(variant: VariantResults) -> str:
    outcomes = variant["reached_target"]
    return f"{outcomes.sum():.0f} of {len(outcomes)}" if len(outcomes) else MISSING


def with_trouble(variant: VariantResults, cell: str) -> str:
    said = (each for each in (cell, variant.trouble) if each not in ("", MISSING))
    return "; ".join(said) or MISSING


def joint_caveat(studies: list[StudyResults]) -> str:
    notes = dict.fromkeys(study.note for study in studies)
    remarks = [f"{study.name}: {study.remarks}" for study in studies if study.remarks]
    return " ".join([*notes, *remarks]).strip()


def best(
    study: StudyResults, variants: Sequence[VariantResults | None], metric: Metric | None = None
) -> list[int]:
    """The positions of those that do best of all the study's entrants."""
    entrants = list(study.entrants.values())
    if not all(entrants):  # a grid is unfinished
        return []
    winners = [entrants[position] for position in best_among(entrants, metric or study.metric)]
    return [position for position, each in enumerate(variants) if each in winners]


def best_among(variants: Sequence[VariantResults | None], metric: Metric) -> list[int]:
    """Nothing until all of their runs are in, or if all tie. The upper bound is no rival."""
    rivals = {i: v for i, v in enumerate(variants) if v and v.method != papers.UPPER.method}
    if any(each.seeds("pending") for each in rivals.values()):
        return []
    means = pd.Series({i: v.outcomes(metric).mean() for i, v in rivals.items()}, dtype=float)
    leaders = metric.leaders(means.dropna())
    return [] if leaders.all() else list(leaders.index[leaders])


def _mean(column: str, scale: float = 1, digits: int = 1) -> Callable[[VariantResults], str]:
    return lambda variant: spread(variant[column], scale, digits)


def _table(
    study: StudyResults, kind: str, title: str, columns: dict[str, Column], legend: str
) -> Table:
    filled, bold = dict[str, list[str]](), set[tuple[int, int]]()
    for name, column in columns.items():
        cells = [
            spread(each.values(column), digits=column.digits)
            if isinstance(column, Metric)
            else column(each)
            for each in study.variants
        ]
        if set(cells) != {MISSING}:
            filled[name] = cells
            winners = best(study, study.variants, column) if isinstance(column, Metric) else []
            bold |= {(row, len(filled)) for row in winners}
    rows = [
        [each.label, *(column[i] for column in filled.values()), each.progress]
        for i, each in enumerate(study.variants)
    ]
    return Table(
        f"{study.slug}_{kind}",
        f"{study.name}: {title} ({study.description})",
        ["Method", *filled, "Runs"],
        rows,
        study.caveat,
        legend,
        text_columns=(0, len(filled) + 1),
        bold=bold,
        adapted=study.adapted,
    )
