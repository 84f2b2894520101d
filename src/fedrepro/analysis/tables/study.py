"""Makes the tables that any study gets, with a row for each of its variants."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from textwrap import fill

from fedrepro.analysis import metrics, papers
from fedrepro.analysis.comparison import Comparison, study_comparisons
from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.study_results import StudyResults, VariantResults
from fedrepro.analysis.tables import cells, notes, phrases
from fedrepro.analysis.tables.phrases import problems_in
from fedrepro.analysis.tables.table import Table
from fedrepro.analysis.text import MISSING, number, sentences

REMINDER_WIDTH = 100


@dataclass(frozen=True)
class VariantColumn:
    """A column has a heading, and a function that gives each variant's cell."""

    heading: str
    cell: Callable[[VariantResults], str]
    metric: Metric | None = None
    has_winners: bool = False
    """A column that has winners sets the cells of the best by `metric` in bold."""

    def applies_to(self, study: StudyResults) -> bool:
        """Return whether the study has anything to show in this column.

        The value that stands in for a diverged run is no reason to show a column.
        """
        if self.metric and self.metric != study.metric:
            return any(len(variant[self.metric.column]) for variant in study.variants)
        return any(self.cell(variant) != MISSING for variant in study.variants)


def mean_column(heading: str, metric: Metric, has_winners: bool = False) -> VariantColumn:
    return VariantColumn(heading, partial(cells.mean_cell, metric=metric), metric, has_winners)


def reached_column(heading: str, metric: Metric) -> VariantColumn:
    return VariantColumn(heading, partial(cells.reached_cell, metric=metric))


def published_cell(study: StudyResults, variant: VariantResults) -> str:
    return number(papers.printed_for_variant(study, variant), 2)


def metric_table(study: StudyResults) -> Table:
    """Tabulate a metric that no other table has, with the accuracy that goes with it."""
    metric = study.metric
    columns = [mean_column(metric.heading, metric, has_winners=True)]
    if metric.steady:
        columns.append(mean_column("Last tenth", metric.steady))
    accuracy = "Global model's accuracy" if phrases.personal_methods(study) else "Accuracy"
    columns.append(mean_column(f"{accuracy} (%)", metrics.ACCURACY))
    if metric.is_of_a_column:
        how_measured = note_on_horizon(study)
    else:
        how_measured = notes.on_client_accuracy(study)
    unrecorded = notes.on_unrecorded_metric(study)
    legend = sentences(
        notes.on_direction(metric),
        how_measured,
        notes.on_steady_twin(metric, problems_in(study)),
        notes.on_bold(study_comparisons(study)),
        unrecorded,
    )
    table = variants_table(study, metric.words, columns, legend, metric)
    return replace(table, reminder=fill(unrecorded, REMINDER_WIDTH))


def note_on_horizon(study: StudyResults) -> str:
    """Say over which rounds a column of rounds.csv is made into the study's metric."""
    horizon = phrases.horizon(problems_in(study))
    note = f"Each run is measured up to {horizon}, however long it is."
    if any(variant.entry.rounds < variant.problem.horizon for variant in study.variants):
        note += " In a sum of counts, a shorter run's missing rounds cost its own mean."
    return note


def accuracy_table(study: StudyResults) -> Table:
    """Tabulate the test accuracy and the scores like it, with the study's own metric first."""
    is_by_last_tenth = study.metric is metrics.LAST_TENTH
    columns = [
        mean_column("Last round (%)", metrics.ACCURACY, has_winners=True),
        mean_column("Last tenth (%)", metrics.LAST_TENTH, has_winners=is_by_last_tenth),
        VariantColumn("Published (%)", partial(published_cell, study)),
        mean_column("Validation (%)", metrics.VALIDATION_ACCURACY),
        mean_column("Best round (%)", metrics.BEST_ACCURACY),
        mean_column("Balanced (%)", metrics.BALANCED_ACCURACY, has_winners=True),
        mean_column("Macro AUC", metrics.AUC, has_winners=True),
    ]
    if study.metric is metrics.MEAN_ACCURACY:
        columns.append(mean_column("Mean over rounds (%)", study.metric, has_winners=True))
    columns.sort(key=lambda column: column.metric is not study.metric)
    legend = sentences(
        notes.on_last_tenth(problems_in(study)),
        "The best round is chosen on the test set, which flatters it.",
        "Columns that name no round are at the last.",
        notes.on_bold(comparisons_by(metrics.ACCURACY, study)),
    )
    if study.entry.experiment == papers.SENSITIVITY_EXPERIMENT and not study.entry.reductions:
        legend += " Published values are read off the paper's plot."
    return variants_table(study, "test accuracy", columns, legend, metrics.ACCURACY)


def target_table(study: StudyResults) -> Table:
    """Tabulate what it costs each variant to reach the study's target accuracy."""
    problems = problems_in(study)
    early_heading = f"Accuracy over {phrases.early_rounds(problems)} (%)"
    columns = [
        reached_column("Reached", metrics.ROUNDS_TO_TARGET),
        mean_column("Rounds", metrics.ROUNDS_TO_TARGET, has_winners=True),
        reached_column("Reached steadily", metrics.STEADY_ROUNDS),
        mean_column("Steady rounds", metrics.STEADY_ROUNDS),
        mean_column("Client trainings", metrics.CLIENT_TRAININGS),
        mean_column("Loss reports", metrics.LOSS_REPORTS),
        mean_column(early_heading, metrics.EARLY_ACCURACY, has_winners=True),
    ]
    whose_target = papers.OUR_TARGET if study.entry.paper in papers.NAMES else ""
    legend = sentences(
        whose_target,
        notes.on_censoring(problems),
        "Client trainings include a selector's trial cohorts.",
        notes.on_bold(comparisons_by(metrics.ROUNDS_TO_TARGET, study)),
    )
    subject = f"cost to reach {phrases.target_accuracy(study)}"
    table = variants_table(study, subject, columns, legend, metrics.ROUNDS_TO_TARGET)
    return replace(table, reminder=notes.censoring_reminder(study))


def pseudo_label_table(study: StudyResults) -> Table | None:
    """Tabulate how many pseudo labels each variant gives, how good they are, and its costs."""
    kept = mean_column("Unlabelled images kept (%)", metrics.PSEUDO_SHARE)
    if not kept.applies_to(study):
        return None
    columns = [
        kept,
        mean_column("Their labels' precision (%)", metrics.PSEUDO_PRECISION),
        mean_column("Models sent per round", metrics.MODELS_SENT),
        mean_column("Steps per round", metrics.STEPS),
    ]
    legend = "Pseudo labels are those of the last round. Only finished runs have these numbers."
    subject = "pseudo labels and models sent"
    return variants_table(study, subject, columns, legend, metrics.MODELS_SENT)


def variants_table(
    study: StudyResults,
    subject: str,
    columns: list[VariantColumn],
    legend: str,
    main_metric: Metric,
) -> Table:
    """Make a table of those columns that apply, between each variant's label and its runs."""
    columns = [column for column in columns if column.applies_to(study)]
    headings = [column.heading for column in columns]
    header = ["Method", *headings, "Runs"]
    rows = []
    for variant in study.variants:
        variant_cells = [column.cell(variant) for column in columns]
        rows.append([variant.label, *variant_cells, variant.progress])
    bold = set()
    for position, column in enumerate(columns, start=1):
        if column.metric and column.has_winners:
            bold |= {(row, position) for row in winning_rows(study, column.metric)}
    if len(problems_in(study)) > 1:
        legend += " Each problem is compared by itself."
    lost_runs = notes.on_lost_runs([study], [main_metric, metrics.ACCURACY])
    return Table(
        title=phrases.title(study, subject),
        header=header,
        rows=rows,
        caveat=study.caveat,
        legend=sentences(notes.SPREAD, legend, lost_runs),
        text_columns=(0, len(header) - 1),
        bold=bold,
        marks=cells.marks_of(study, main_metric.tests_global_model),
    )


def winning_rows(study: StudyResults, metric: Metric) -> list[int]:
    """Return the positions of the variants that win their problem by this metric."""
    winners = []
    for comparison in comparisons_by(metric, study):
        winners += [winner.variant for winner in comparison.winners]
    return [row for row, variant in enumerate(study.variants) if variant in winners]


def comparisons_by(metric: Metric, study: StudyResults) -> list[Comparison]:
    return [comparison.by(metric) for comparison in study_comparisons(study)]
