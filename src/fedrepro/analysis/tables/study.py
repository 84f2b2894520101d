"""The tables that any study gets, with a row for each of its variants."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from textwrap import fill

from fedrepro.analysis import metrics, papers
from fedrepro.analysis.comparison import comparisons
from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables import words
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.text import MISSING, number, sentences


@dataclass(frozen=True)
class VariantColumn:
    heading: str
    cell: Callable[[VariantResults], str]
    metric: Metric | None = None
    has_winners: bool = False

    def applies_to(self, study: StudyResults) -> bool:
        """A diverged run has a value even where no other has, which alone makes no column."""
        if self.metric and self.metric != study.metric:
            return any(len(variant[self.metric.column]) for variant in study.variants)
        return any(self.cell(variant) != MISSING for variant in study.variants)


def means(heading: str, metric: Metric) -> VariantColumn:
    return VariantColumn(heading, partial(words.mean_cell, metric=metric), metric)


def contest(heading: str, metric: Metric) -> VariantColumn:
    """Return a column of means whose winners are bold."""
    return VariantColumn(heading, partial(words.mean_cell, metric=metric), metric, has_winners=True)


def metric_table(study: StudyResults) -> Table:
    """Tabulate a metric that no other table has, with the accuracy that goes with it."""
    metric = study.metric
    columns = [contest(metric.heading, metric)]
    if metric.steady:
        columns.append(means("Last tenth", metric.steady))
    whose = "Global model's accuracy" if words.personal_labels(study) else "Accuracy"
    columns.append(means(f"{whose} (%)", metrics.ACCURACY))
    legend = [
        words.direction_words(metric),
        column_words(study) if metric.is_of_a_column else words.client_words(study),
        words.steady_words(metric, words.problems_in([study])),
        words.bold_words(comparisons(study)),
        words.lacking_words(study),
    ]
    table = table_of(study, metric.words, columns, legend, metric)
    return replace(table, reminder=fill(words.lacking_words(study), 100))


def column_words(study: StudyResults) -> str:
    horizons = {problem.horizon for problem in words.problems_in([study])}
    said = f"Each run is measured up to {words.one_of(horizons, 'round')}, however long it is."
    if any(variant.entry.rounds < variant.problem.horizon for variant in study.variants):
        said += " In a sum of counts, a shorter run's missing rounds cost its own mean."
    return said


def accuracy_table(study: StudyResults) -> Table:
    last_tenth = contest if study.metric is metrics.LAST_TENTH else means
    columns = [
        contest("Last round (%)", metrics.ACCURACY),
        last_tenth("Last tenth (%)", metrics.LAST_TENTH),
        VariantColumn("Published (%)", lambda variant: number(papers.published(study, variant), 2)),
        means("Validation (%)", metrics.VALIDATION_ACCURACY),
        means("Best round (%)", metrics.BEST_ACCURACY),
        contest("Balanced (%)", metrics.BALANCED_ACCURACY),
        contest("Macro AUC", metrics.AUC),
    ]
    if study.metric is metrics.MEAN_ACCURACY:
        columns.append(contest("Mean over rounds (%)", study.metric))
    columns.sort(key=lambda column: column.metric is not study.metric)
    legend = [
        words.tenth_words(words.problems_in([study])),
        "The best round is chosen on the test set, which flatters it.",
        "Columns that name no round are at the last.",
        words.bold_words([each.by(metrics.ACCURACY) for each in comparisons(study)]),
    ]
    if study.entry.experiment == "cbafed/figure-4" and not study.entry.reductions:
        legend.append("Published values are read off the paper's plot.")
    return table_of(study, "test accuracy", columns, legend, metrics.ACCURACY)


def target_table(study: StudyResults) -> Table:
    columns = [
        VariantColumn("Reached", words.reached),
        contest("Rounds", metrics.ROUNDS_TO_TARGET),
        VariantColumn("Reached steadily", partial(words.reached, metric=metrics.STEADY_ROUNDS)),
        means("Steady rounds", metrics.STEADY_ROUNDS),
        means("Client trainings", metrics.CLIENT_TRAININGS),
        means("Loss reports", metrics.LOSS_REPORTS),
        contest(f"Accuracy over {words.early_words([study])} (%)", metrics.EARLY_ACCURACY),
    ]
    legend = [
        papers.OUR_TARGET if study.entry.paper in papers.NAMES else "",
        words.censoring_words(words.problems_in([study])),
        "Client trainings include a selector's trial cohorts.",
        words.bold_words([each.by(metrics.ROUNDS_TO_TARGET) for each in comparisons(study)]),
    ]
    title = f"cost to reach {words.target_words(study)}"
    table = table_of(study, title, columns, legend, metrics.ROUNDS_TO_TARGET)
    return replace(table, reminder=words.censoring_reminder(study))


def pseudo_label_table(study: StudyResults) -> Table | None:
    columns = [
        means("Unlabelled images kept (%)", metrics.PSEUDO_SHARE),
        means("Their labels' precision (%)", metrics.PSEUDO_PRECISION),
        means("Models sent per round", metrics.MODELS_SENT),
        means("Steps per round", metrics.STEPS),
    ]
    if not columns[0].applies_to(study):
        return None
    legend = ["Pseudo labels are those of the last round. Only finished runs have these numbers."]
    return table_of(study, "pseudo labels and models sent", columns, legend, metrics.MODELS_SENT)


def table_of(
    study: StudyResults,
    title: str,
    columns: list[VariantColumn],
    legend: list[str],
    subject: Metric,
) -> Table:
    """`subject` is the metric that the table is mainly about."""
    columns = [column for column in columns if column.applies_to(study)]
    compared = comparisons(study)
    bold = set()
    for position, column in enumerate(columns, 1):
        if column.metric and column.has_winners:
            winners = {row.variant for each in compared for row in each.by(column.metric).winners}
            bold |= {(row, position) for row, v in enumerate(study.variants) if v in winners}
    if len(compared) > 1:
        legend.append("Each problem is compared by itself.")
    return Table(
        f"{study.name}: {title} ({study.description})",
        ["Method", *(column.heading for column in columns), "Runs"],
        [
            [variant.label, *(column.cell(variant) for column in columns), variant.progress]
            for variant in study.variants
        ],
        study.caveat,
        sentences(words.SPREAD, *legend, words.lost_words([study], [subject, metrics.ACCURACY])),
        text_columns=(0, len(columns) + 1),
        bold=bold,
        marks=words.marks_of(study, subject.tests_global_model),
    )
