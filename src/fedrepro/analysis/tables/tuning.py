"""Makes the table that shows which value of each tuned sweep the validation split chose."""

from fedrepro.analysis.comparison import Row, study_comparisons
from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.study_results import StudyResults, VariantResults
from fedrepro.analysis.tables import cells, notes, phrases
from fedrepro.analysis.tables.table import Table
from fedrepro.analysis.text import MISSING, sentences, spread

HOW_CHOSEN = (
    "Once all of a grid's runs have ended, its best mean is chosen. A tie goes to the better "
    "accuracy there. The test set has no say."
)
MEAN_COLUMN = 1


def tuning_table(study: StudyResults) -> Table:
    """Tabulate each value of each grid on the validation split, with the chosen ones in bold."""
    contenders = []
    for comparison in study_comparisons(study):
        contenders += comparison.rows
    rows: list[list[str]] = []
    bold = set()
    legend = [notes.SPREAD, HOW_CHOSEN]
    for contender in contenders:
        tuning = contender.tuning
        if not tuning:
            continue
        if tuning.metric != study.metric:
            legend.append(note_on_fallback(contender, tuning.metric))
        for variant in tuning.grid:
            mean = validation_cell(variant, tuning.metric)
            if variant is tuning.chosen:
                bold.add((len(rows), MEAN_COLUMN))
                rows.append([variant.label, mean, "yes"])
            else:
                rows.append([variant.label, mean, MISSING])
    return Table(
        title=phrases.title(study, f"{study.metric.words} on the validation split"),
        header=["Method", study.metric.heading, "Chosen"],
        rows=rows,
        caveat=study.caveat,
        legend=sentences(*legend, notes.on_metric(study)),
        bold=bold,
        marks=cells.marks_of(study, study.metric.tests_global_model),
    )


def validation_cell(variant: VariantResults, metric: Metric) -> str:
    """Return the mean on the validation split. There is none while a run has failed."""
    if variant.seeds("failed"):
        return cells.with_unfinished_runs(variant, MISSING)
    mean = spread(variant.validation_outcomes(metric), digits=metric.digits)
    return cells.with_unfinished_runs(variant, mean)


def note_on_fallback(contender: Row, metric: Metric) -> str:
    """Say that a sweep is tuned by this metric, as the validation split lacks the study's."""
    note = f"{contender.name} has only {metric.heading} there, which is shown."
    if contender.candidates[0].entry.has_personal_models:
        note += " That is its global model's."
    return note
