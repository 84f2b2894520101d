"""The tables that any study gets, with a row for each of its variants."""

from collections.abc import Callable

from fedrepro.analysis import papers
from fedrepro.analysis.metrics import EARLY_ROUNDS
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.text import MISSING, number, spread

Column = Callable[[VariantResults], str]

SPREAD = "Mean ± standard deviation over seeds."
CENSORING = (
    "The target is this project's choice, not the paper's. A run that never reaches it counts at "
    "the whole round budget, so a mean is a lower bound unless every run reached it."
)


def study_tables(study: StudyResults) -> list[Table]:
    tables = [target_table(study)] if study.target is not None else []
    tables.append(accuracy_table(study))
    if any(len(each["final_pseudo_share"]) for each in study.variants):
        tables.append(pseudo_label_table(study))
    return tables


def accuracy_table(study: StudyResults) -> Table:
    columns: dict[str, Column] = {
        "Last round (%)": _mean("final_accuracy", 100),
        "Published (%)": lambda variant: number(papers.published(study, variant), 2),
        "Validation (%)": _mean("final_validation_accuracy", 100),
        "Best round (%)": _mean("best_accuracy", 100),
        "Balanced (%)": _mean("final_balanced_accuracy", 100),
        "Macro AUC": _mean("final_auc", digits=3),
    }
    legend = (
        f"{SPREAD} The best round is chosen on the test set, which flatters it. All else is at "
        "the last round. Diverged runs have no accuracy."
    )
    if any(papers.published(study, each) > 0 for each in study.variants):
        dataset = papers.DATASETS[study.entry.paper_dataset]
        legend += f" Published values are for {dataset} at the paper's settings."
        if study.entry.experiment == "cbafed/figure-4":
            legend += " They are read off the paper's plot."
    return _table(study, "accuracy", "test accuracy", columns, legend)


def target_table(study: StudyResults) -> Table:
    early = min(EARLY_ROUNDS, study.entry.settings["rounds"])
    columns: dict[str, Column] = {
        "Reached": reached,
        "Rounds": _mean("rounds_to_target", digits=0),
        "Client trainings": _mean("client_trainings_to_target", digits=0),
        "Loss reports": _mean("loss_reports_to_target", digits=0),
        f"Accuracy over rounds 1–{early} (%)": _mean("mean_accuracy_first_100", 100),
    }
    if any("target" in each.changes for each in study.variants):
        columns = {"Target (%)": lambda variant: number(100 * variant["target"].mean()), **columns}
    legend = f"{SPREAD} {CENSORING} Client trainings include FedCor's probe cohorts."
    return _table(study, "target", f"cost to reach {target_words(study)}", columns, legend)


def pseudo_label_table(study: StudyResults) -> Table:
    columns = {
        "Unlabelled images kept (%)": _mean("final_pseudo_share", 100),
        "Their labels' precision (%)": _mean("final_pseudo_precision", 100),
        "Models sent per round": _mean("models_sent_per_round"),
    }
    legend = f"{SPREAD} Pseudo labels are those of the last round."
    return _table(study, "pseudo-labels", "pseudo labels and models sent", columns, legend)


def target_words(study: StudyResults) -> str:
    return f"{100 * (study.target or 0):.4g} %"


def reached(variant: VariantResults) -> str:
    outcomes = variant["reached_target"]
    return f"{outcomes.sum():.0f} of {len(outcomes)}" if len(outcomes) else MISSING


def _mean(column: str, scale: float = 1, digits: int = 1) -> Column:
    return lambda variant: spread(variant[column], scale, digits)


def _table(
    study: StudyResults, kind: str, title: str, columns: dict[str, Column], legend: str
) -> Table:
    cells = {name: [column(each) for each in study.variants] for name, column in columns.items()}
    filled = {name: column for name, column in cells.items() if set(column) != {MISSING}}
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
    )
