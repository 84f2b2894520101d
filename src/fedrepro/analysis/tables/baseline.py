"""The tables that answer a user's own question: which method is better, and by how much."""

from dataclasses import dataclass
from math import isnan, nan

import pandas as pd

from fedrepro.analysis.comparison import (
    SIGNIFICANCE,
    Comparison,
    Difference,
    Row,
    comparisons,
    values,
)
from fedrepro.analysis.metrics import STEPS
from fedrepro.analysis.statistics import t_interval
from fedrepro.analysis.studies import StudyResults
from fedrepro.analysis.tables import words
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.text import MISSING, interval, number, sentences, spread
from fedrepro.analysis.verdicts import MIN_SEEDS, Verdict

VERDICTS: dict[Verdict, str] = {
    "holds": "better",
    "does not hold": "worse",
    "inconclusive": "inconclusive",
    "unfinished": "unfinished",
    "not run": "not compared",
}
NO_BASELINE = "Its problem has no baseline"


@dataclass(frozen=True)
class Line:
    """One line of the table against the baseline."""

    comparison: Comparison
    difference: Difference

    @property
    def row(self) -> Row:
        return self.difference.row

    @property
    def steps(self) -> float:
        return float(values(self.row.variant, STEPS).mean())


def lines_of(comparison: Comparison) -> list[Line]:
    if comparison.baseline:
        return [Line(comparison, each) for each in comparison.against(comparison.baseline)]
    nothing = t_interval([])
    unpaired = (
        Difference(row, nothing, nothing, 0, nan, nan, "not run") for row in comparison.rows
    )
    return [Line(comparison, difference) for difference in unpaired]


def comparison_table(study: StudyResults) -> Table:
    metric, compared = study.metric, comparisons(study)
    lines = [line for comparison in compared for line in lines_of(comparison)]
    columns = {
        "Method": [line.row.label for line in lines],
        "Difference": [difference_cell(line) for line in lines],
    }
    if metric.steady:
        heading = "Steady" if metric.reached else "Last tenth"
        columns[heading] = [interval(line.difference.steady, metric.digits) for line in lines]
    columns["Wins"] = [f"{line.difference.wins}/{line.difference.estimate.n}" for line in lines]
    columns["p"] = [p_value(line.difference.holm_p) for line in lines]
    if study.entry.tuned:
        columns["Tried"] = [str(len(line.row.candidates)) for line in lines]
    if not all(isnan(line.steps) for line in lines):
        columns["Steps per round"] = [number(line.steps, 0) for line in lines]
    columns["Verdict"] = [VERDICTS[line.difference.verdict] for line in lines]
    return Table(
        f"{study.name}: {metric.words} against {baseline_name(compared)} ({study.description})",
        list(columns),
        [list(cells) for cells in zip(*columns.values(), strict=True)],
        study.caveat,
        sentences(difference_words(study), test_words(compared), effort_words(study, compared)),
        text_columns=(0, len(columns) - 1),
        bold={(at, 1) for at, line in enumerate(lines) if is_bold(line)},
        numbers=pd.DataFrame(map(as_numbers, lines)),
        marks=words.marks_of(study, metric.tests_global_model),
    )


def is_bold(line: Line) -> bool:
    return line.difference.estimate.n > 0 and line.row in line.comparison.winners


def difference_cell(line: Line) -> str:
    if not line.comparison.baseline:
        return NO_BASELINE
    if not line.row.variant:
        return words.WAITING
    if line.row.variant.lacking(line.comparison.metric):
        return words.with_trouble(line.row.variant, words.NOT_RECORDED)
    cell = interval(line.difference.estimate, line.comparison.metric.digits)
    return words.with_trouble(line.row.variant, cell)


def as_numbers(line: Line) -> dict[str, object]:
    found, baseline = line.difference, line.comparison.baseline
    return {
        "Method": line.row.label,
        "Baseline": baseline.label if baseline else "",
        "Metric": line.comparison.metric.heading,
        "Difference": found.estimate.mean,
        "Low": found.estimate.low,
        "High": found.estimate.high,
        "Wins": found.wins,
        "Seeds": found.estimate.n,
        "p": found.p,
        "Holm p": found.holm_p,
        "Values tried": len(line.row.candidates),
        "Steady difference": found.steady.mean,
        "Steady low": found.steady.low,
        "Steady high": found.steady.high,
        "Steps per round": line.steps,
        "Verdict": VERDICTS[found.verdict],
    }


def baselines_of(compared: list[Comparison]) -> list[Row]:
    return [comparison.baseline for comparison in compared if comparison.baseline]


def baseline_name(compared: list[Comparison]) -> str:
    first, *others = baselines = baselines_of(compared)
    if first.variant and not others:
        return first.variant.name
    names = " or ".join(dict.fromkeys(baseline.name for baseline in baselines))
    return f"{names} in the same problem" if others else names


def difference_words(study: StudyResults) -> str:
    metric, compared = study.metric, comparisons(study)
    said = [
        f"Each method's {metric.words} less that of {baseline_name(compared)}{metric.in_units},",
        "paired by seed, with its 95 % t interval.",
        words.direction_words(metric),
        words.global_model_words(study, metric),
        words.lacking_words(study),
    ]
    for baseline in baselines_of(compared):
        trouble = baseline.variant.trouble if baseline.variant else words.WAITING.lower()
        if trouble:
            said.append(f"The baseline {baseline.label}: {trouble}.")
        if baseline.variant and baseline.variant.entry.overrides and len(compared) > 1:
            said.append(f"One baseline is {baseline.variant.name}.")
    steady = words.steady_words(metric, words.problems_in([study]))
    return sentences(*said, steady, words.lost_words([study], [metric]))


def test_words(compared: list[Comparison]) -> str:
    counts = {len(each.rows) - 1 for each in compared if each.baseline}
    corrected = words.one_of(counts, "comparison")
    intervals = "both intervals lie" if compared[0].metric.steady else "the interval lies"
    return (
        "Wins are the seeds at which a method did better. p is from a paired t test, with Holm's "
        f"correction for {corrected}. A method is better or worse if {intervals} on that side of "
        f"0, with {MIN_SEEDS} or more seeds, unless p is {SIGNIFICANCE} or more. "
        f"There is no p if all seeds give one difference. {words.bold_words(compared)}"
    )


def effort_words(study: StudyResults, compared: list[Comparison]) -> str:
    """Say what the baseline was given, as it has no line of its own."""
    baselines, said = baselines_of(compared), []
    if study.entry.tuned:
        tried = " or ".join(dict.fromkeys(str(len(row.candidates)) for row in baselines))
        said.append("Tried is how many values a method could choose from on the validation split.")
        said.append(f"The baseline had {tried}.")
    steps = dict.fromkeys(number(values(row.variant, STEPS).mean(), 0) for row in baselines)
    if set(steps) != {MISSING}:
        said.append(f"The baseline took {' or '.join(steps)} steps per round.")
    return sentences(*said)


def p_value(p: float) -> str:
    if isnan(p):
        return MISSING
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def tuning_table(study: StudyResults) -> Table:
    rows: list[list[str]] = []
    chosen = set()
    fallbacks = []
    for row in (row for comparison in comparisons(study) for row in comparison.rows):
        if not (tuning := row.tuning):
            continue
        if tuning.metric != study.metric:
            fallbacks.append(f"{row.name} has only {tuning.metric.heading} there, which is shown.")
            if row.candidates[0].entry.has_personal_models:
                fallbacks.append("That is its global model's.")
        for variant in tuning.grid:
            if variant is tuning.chosen:
                chosen.add((len(rows), 1))
            mean = spread(variant.validated(tuning.metric), digits=tuning.metric.digits)
            cell = words.with_trouble(variant, MISSING if variant.seeds("failed") else mean)
            rows.append([variant.label, cell, "yes" if variant is tuning.chosen else MISSING])
    legend = (
        "Once all of a grid's runs have ended, its best mean is chosen. A tie goes to the better "
        "accuracy there. The test set has no say."
    )
    return Table(
        f"{study.name}: {study.metric.words} on the validation split ({study.description})",
        ["Method", study.metric.heading, "Chosen"],
        rows,
        study.caveat,
        sentences(words.SPREAD, legend, *fallbacks, words.metric_remarks(study)),
        bold=chosen,
        marks=words.marks_of(study, study.metric.tests_global_model),
    )
