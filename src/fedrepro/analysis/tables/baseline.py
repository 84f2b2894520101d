"""Makes the table that says which methods beat the baseline, and by how much."""

from dataclasses import dataclass
from math import isnan, nan

import pandas as pd

from fedrepro.analysis.comparison import (
    SIGNIFICANCE,
    Comparison,
    Difference,
    Row,
    study_comparisons,
)
from fedrepro.analysis.statistics import t_interval
from fedrepro.analysis.study_results import StudyResults
from fedrepro.analysis.tables import cells, notes, phrases
from fedrepro.analysis.tables.table import Table, rows_of
from fedrepro.analysis.text import MISSING, interval, number, sentences
from fedrepro.analysis.verdicts import MIN_SEEDS, Verdict

VERDICT_WORDS: dict[Verdict, str] = {
    "holds": "better",
    "does not hold": "worse",
    "inconclusive": "inconclusive",
    "unfinished": "unfinished",
    "not run": "not compared",
}
"""A table uses these words for a verdict on the statement that a method beats the baseline."""
DIFFERENCE_COLUMN = 1


@dataclass(frozen=True)
class Line:
    """A line of the table sets one method against the baseline of its problem."""

    comparison: Comparison
    difference: Difference

    @property
    def row(self) -> Row:
        return self.difference.row

    @property
    def steps(self) -> float:
        return cells.mean_steps(self.row.variant)

    @property
    def is_bold(self) -> bool:
        return self.difference.estimate.n > 0 and self.row in self.comparison.winners


def comparison_table(study: StudyResults) -> Table:
    """Tabulate each method's difference from the baseline, with its test and its verdict."""
    compared = study_comparisons(study)
    lines = []
    for comparison in compared:
        lines += lines_of(comparison)
    columns = columns_of(study, lines)
    bold = {(position, DIFFERENCE_COLUMN) for position, line in enumerate(lines) if line.is_bold}
    records = [as_record(line) for line in lines]
    subject = f"{study.metric.words} against {phrases.baseline_name(compared)}"
    legend = sentences(
        notes.on_differences(study),
        note_on_tests(compared),
        notes.on_bold(compared),
        note_on_baselines_effort(study, compared),
    )
    return Table(
        title=phrases.title(study, subject),
        header=list(columns),
        rows=rows_of(columns),
        caveat=study.caveat,
        legend=legend,
        text_columns=(0, len(columns) - 1),
        bold=bold,
        numbers=pd.DataFrame(records),
        marks=cells.marks_of(study, study.metric.tests_global_model),
    )


def lines_of(comparison: Comparison) -> list[Line]:
    """Return a line for each method but the baseline. A problem may have no baseline."""
    if comparison.baseline:
        differences = comparison.against(comparison.baseline)
    else:
        differences = [unknown_difference(row) for row in comparison.rows]
    return [Line(comparison, difference) for difference in differences]


def unknown_difference(row: Row) -> Difference:
    unknown = t_interval([])
    return Difference(row, unknown, unknown, wins=0, p=nan, holm_p=nan, verdict="not run")


def columns_of(study: StudyResults, lines: list[Line]) -> dict[str, list[str]]:
    """Return the cells of each column, by its heading."""
    metric = study.metric
    differences = [line.difference for line in lines]
    columns = {}
    columns["Method"] = [line.row.label for line in lines]
    columns["Difference"] = [difference_cell(line) for line in lines]
    if metric.steady:
        heading = "Steady" if metric.reached else "Last tenth"
        columns[heading] = [interval(line.difference.steady, metric.digits) for line in lines]
    columns["Wins"] = [f"{difference.wins}/{difference.estimate.n}" for difference in differences]
    columns["p"] = [p_cell(difference.holm_p) for difference in differences]
    if study.entry.tuned:
        columns["Tried"] = [str(len(line.row.candidates)) for line in lines]
    if not all(isnan(line.steps) for line in lines):
        columns["Steps per round"] = [number(line.steps, 0) for line in lines]
    columns["Verdict"] = [VERDICT_WORDS[difference.verdict] for difference in differences]
    return columns


def difference_cell(line: Line) -> str:
    variant = line.row.variant
    metric = line.comparison.metric
    if not line.comparison.baseline:
        return "Its problem has no baseline"
    if not variant:
        return cells.GRID_UNFINISHED
    if variant.seeds_lacking(metric):
        return cells.with_unfinished_runs(variant, cells.NOT_RECORDED)
    return cells.with_unfinished_runs(variant, interval(line.difference.estimate, metric.digits))


def p_cell(p: float) -> str:
    if isnan(p):
        return MISSING
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def as_record(line: Line) -> dict[str, object]:
    """Return a line as the CSV file has it, with a column for each number."""
    difference = line.difference
    baseline = line.comparison.baseline
    baseline_label = baseline.label if baseline else ""
    return {
        "Method": line.row.label,
        "Baseline": baseline_label,
        "Metric": line.comparison.metric.heading,
        "Difference": difference.estimate.mean,
        "Low": difference.estimate.low,
        "High": difference.estimate.high,
        "Wins": difference.wins,
        "Seeds": difference.estimate.n,
        "p": difference.p,
        "Holm p": difference.holm_p,
        "Values tried": len(line.row.candidates),
        "Steady difference": difference.steady.mean,
        "Steady low": difference.steady.low,
        "Steady high": difference.steady.high,
        "Steps per round": line.steps,
        "Verdict": VERDICT_WORDS[difference.verdict],
    }


def note_on_tests(compared: list[Comparison]) -> str:
    """Explain the wins, the p values and the verdicts."""
    rival_counts = [len(comparison.rows) - 1 for comparison in compared if comparison.baseline]
    corrected = phrases.counts(rival_counts, "comparison")
    intervals = "both intervals lie" if compared[0].metric.steady else "the interval lies"
    return (
        "Wins are the seeds at which a method did better. p is from a paired t test, with Holm's "
        f"correction for {corrected}. A method is better or worse if {intervals} on that side of "
        f"0, with {MIN_SEEDS} or more seeds, unless p is {SIGNIFICANCE} or more. "
        "There is no p if all seeds give one difference."
    )


def note_on_baselines_effort(study: StudyResults, compared: list[Comparison]) -> str:
    """Say how many values and steps the baseline was given, as it has no line of its own."""
    baselines = phrases.baselines_of(compared)
    parts = []
    if study.entry.tuned:
        tried = phrases.alternatives(str(len(row.candidates)) for row in baselines)
        parts.append("Tried is how many values a method could choose from on the validation split.")
        parts.append(f"The baseline had {tried}.")
    steps = phrases.alternatives(number(cells.mean_steps(row.variant), 0) for row in baselines)
    if steps != MISSING:
        parts.append(f"The baseline took {steps} steps per round.")
    return sentences(*parts)
