"""The tables that answer a user's own question: which method is better, and by how much."""

from math import isnan

import pandas as pd

from fedrepro.analysis.comparison import differences, mean_ranks
from fedrepro.analysis.names import comparable
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.tables.study import SPREAD, best, joint_caveat, with_trouble
from fedrepro.analysis.text import MISSING, counted, interval, number, spread

WAITING = "Its grid is unfinished"


def comparison_tables(study: StudyResults) -> list[Table]:
    against = [comparison_table(study)] if study.baseline else []
    return against + ([tuning_table(study)] if study.entry.tuned else [])


def comparison_table(study: StudyResults) -> Table:
    found, metric, baseline = differences(study), study.metric, study.baseline_label
    rows = [
        [
            each.label,
            with_trouble(each.variant, interval(each.estimate, metric.digits))
            if each.variant
            else WAITING,
            f"{each.wins}/{each.estimate.n}",
            p_value(each.holm_p),
            *([str(each.tried)] if study.entry.tuned else []),
        ]
        for each in found
    ]
    numbers = [
        {
            "Method": each.label,
            "Baseline": baseline,
            "Metric": metric.heading,
            "Difference": each.estimate.mean,
            "Low": each.estimate.low,
            "High": each.estimate.high,
            "Wins": each.wins,
            "Seeds": each.estimate.n,
            "p": each.p,
            "Holm p": each.holm_p,
            "Values tried": each.tried,
        }
        for each in found
    ]
    return Table(
        f"{study.slug}_comparison",
        f"{study.name}: {metric.words} against {baseline} ({study.description})",
        ["Method", "Difference", "Wins", "p", *(["Tried"] if study.entry.tuned else [])],
        rows,
        study.caveat,
        f"{difference_words(study)} Wins are the seeds at which a method did better. p is from a "
        f"paired t test, with Holm's correction for {counted(len(found), 'comparison')}."
        + tuning_words(study),
        bold={(row, 1) for row in best(study, [each.variant for each in found])},
        numbers=pd.DataFrame(numbers),
        adapted=study.adapted,
    )


def difference_words(study: StudyResults) -> str:
    metric, baseline = study.metric, study.entrants.get(study.baseline or "")
    words = [
        f"Each method's {metric.words} less that of {study.baseline_label}{metric.in_units},",
        "paired by seed, with its 95 % t interval.",
        "Higher is better." if metric.sign > 0 else "Lower is better.",
    ]
    if not baseline or baseline.trouble:
        words.append(f"The baseline: {baseline.trouble if baseline else WAITING.lower()}.")
    if metric.sign < 0:
        words.append("A run that never reaches the target counts at the whole round budget.")
    elif any(each and each.seeds("diverged") for each in study.entrants.values()):
        words.append("A diverged run counts as 0.")
    return " ".join(words)


def tuning_words(study: StudyResults) -> str:
    tried = len(study.entry.tuned.get(study.baseline or "", [""]))
    return bool(study.entry.tuned) * (
        " Tried is how many values a method could choose from on the validation split. "
        f"The baseline had {tried}."
    )


def p_value(p: float) -> str:
    return MISSING if isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def tuning_table(study: StudyResults) -> Table:
    rows, chosen, fallbacks = list[list[str]](), set[tuple[int, int]](), ""
    for name, grid in study.grids.items():
        if grid.metric != study.metric:
            fallbacks += f" {name} has only {grid.metric.heading} there, which is shown."
        for variant, values in grid.values.items():
            chosen |= {(len(rows), 1)} if variant is grid.chosen else set()
            cell = with_trouble(variant, spread(values, digits=grid.metric.digits))
            rows.append([variant.label, cell, "yes" if variant is grid.chosen else MISSING])
    return Table(
        f"{study.slug}_tuning",
        f"{study.name}: {study.metric.words} on the validation split ({study.description})",
        ["Method", study.metric.heading, "Chosen"],
        rows,
        study.caveat,
        f"{SPREAD} Once all of a grid's runs have ended, its best mean is chosen, or the first of "
        f"several. The test set has no say.{fallbacks}",
        bold=chosen,
    )


def across_tables(studies: list[StudyResults]) -> list[Table]:
    groups = comparable([study.entry for study in studies]).items()
    return [across_table(name, [studies[position] for position in group]) for name, group in groups]


def across_table(name: str, studies: list[StudyResults]) -> Table:
    def cell(study: StudyResults, variant: VariantResults | None) -> str:
        if not variant:
            return WAITING
        values = variant.values(study.metric)
        mark = " †" * (variant.label in study.adapted)
        return with_trouble(variant, spread(values, digits=study.metric.digits)) + mark

    ranks = mean_ranks(studies)
    rows = [
        [
            method,
            *(cell(s, s.entrants[method]) if method in s.entrants else MISSING for s in studies),
            number(ranks[method], 2),
        ]
        for method in ranks.index
    ]
    bold = {
        (row, column)
        for column, study in enumerate(studies, 1)
        for row in best(study, [study.entrants.get(method) for method in ranks.index])
    }
    if not any(each.seeds("pending") for study in studies for each in study.variants):
        bold |= {(row, len(studies) + 1) for row, rank in enumerate(ranks) if rank == ranks.min()}
    shown = " ".join(f"{s.name}: {s.metric.heading}; {s.description}." for s in studies)
    return Table(
        name,
        "Methods across studies",
        ["Method", *(study.name for study in studies), "Mean rank"],
        rows,
        joint_caveat(studies),
        f"{SPREAD} {shown} Ranks are among the methods that have a result in every study. "
        "In them, a diverged run counts against its method.",
        bold=bold,
    )
