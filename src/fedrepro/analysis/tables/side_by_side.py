"""Tables with a row for each method, and a column for each problem."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import nan

from fedrepro.analysis.comparison import Comparison, Row, comparisons
from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.ranking import Block, largest_block
from fedrepro.analysis.studies import StudyResults
from fedrepro.analysis.tables import words
from fedrepro.analysis.tables.formats import GLOBAL_MODEL, Table
from fedrepro.analysis.text import MISSING, number, sentences


@dataclass(frozen=True)
class Column:
    heading: str
    cells: dict[str, str]
    """The cell of each method that has one."""
    bold: tuple[str, ...] = ()


def column_of(heading: str, comparison: Comparison, cell: Callable[[Row], str]) -> Column:
    return Column(heading, {row.name: cell(row) for row in comparison.rows})


def outcome_cell(row: Row, metric: Metric) -> str:
    """Return a row's mean, with all that its name and its column do not say of it."""
    if not (variant := row.variant):
        return words.WAITING
    said = [words.with_trouble(variant, words.mean_cell(variant, metric))]
    if variant.own_overrides:
        said.append(f"({variant.own_overrides})")
    if variant.entry.has_personal_models and metric.tests_global_model:
        said.append(GLOBAL_MODEL)
    if variant.entry.adapted:
        said.append("†")
    return sentences(*said)


def outcome_columns(heading: str, comparison: Comparison) -> list[Column]:
    """Return a problem's column, and beside a first touch of the target the steady count."""
    cells = {row.name: outcome_cell(row, comparison.metric) for row in comparison.rows}
    columns = [Column(heading, cells, tuple(row.name for row in comparison.winners))]
    if comparison.metric.reached:
        steady = partial(steady_cell, metric=comparison.steady.metric)
        columns.append(column_of(f"{heading}: steady", comparison, steady))
    return columns


def steady_cell(row: Row, metric: Metric) -> str:
    return words.mean_cell(row.variant, metric)


@dataclass(frozen=True)
class SideBySide:
    studies: list[StudyResults]
    headings: dict[Comparison, str]

    @cached_property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(row.name for each in self.headings for row in each.rows))

    @cached_property
    def block(self) -> Block | None:
        return largest_block(list(self.headings))

    def mean_ranks(self, steady: bool = False) -> dict[str, float]:
        return self.block.mean_ranks(steady) if self.block else {}

    def outcome_columns(self) -> list[Column]:
        pairs = self.headings.items()
        return [column for each, heading in pairs for column in outcome_columns(heading, each)]

    def rank_columns(self, digits: int) -> list[Column]:
        ranks = {"Mean rank": self.mean_ranks()}
        if self.block and any(each.metric.steady for each in self.block.comparisons):
            ranks["Steady rank"] = self.mean_ranks(steady=True)
        return [
            Column(heading, {name: number(found.get(name, nan), digits) for name in self.methods})
            for heading, found in ranks.items()
        ]

    @property
    def rank_words(self) -> str:
        if not self.block:
            return (
                "No method is ranked, as the columns have no one largest set of rivals in common."
            )
        over = "; ".join(self.headings[each] for each in self.block.comparisons)
        if len(self.block.comparisons) == len(self.headings):
            over = "all problems"
        among = "; ".join(name for name in self.methods if name in self.block.methods)
        if len(self.block.methods) == len(self.methods):
            among = "all rows"
        said = f"Ranks are among {among}, and are means over {over}, once all their runs are in."
        if any(not row.is_ranked for each in self.headings for row in each.rows):
            said += " Bounds, and methods outside their own scenario, are not ranked."
        if any(each.metric.steady for each in self.block.comparisons):
            said += " The steady rank is by the last tenth, or by the steady count."
        return said

    def table(self, title: str, columns: list[Column], legend: str, methods: list[str]) -> Table:
        compared = list(self.headings)
        problems: dict[Metric, list[Comparison]] = {}
        for comparison in compared:
            problems.setdefault(comparison.metric, []).append(comparison)
        steady = [
            words.steady_words(m, [c.problem for c in found]) for m, found in problems.items()
        ]
        said = [legend, words.SPREAD, *dict.fromkeys(steady), words.bold_words(compared)]
        return Table(
            title,
            ["Method", *(column.heading for column in columns)],
            [[name, *(column.cells.get(name, MISSING) for column in columns)] for name in methods],
            self.caveat,
            sentences(*said, words.lost_words(self.studies, problems.keys())),
            bold={
                (methods.index(name), position)
                for position, column in enumerate(columns, 1)
                for name in column.bold
            },
            has_daggers=any(v.entry.adapted for study in self.studies for v in study.variants),
        )

    @property
    def caveat(self) -> str:
        return (
            self.studies[0].caveat if len(self.studies) == 1 else words.joint_caveat(self.studies)
        )


def across(studies: list[StudyResults], metric: Metric | None = None) -> SideBySide:
    """Set all the problems of some studies side by side, by this metric or else by their own."""
    headings = {}
    for study in studies:
        for comparison in comparisons(study):
            heading = ", ".join(filter(None, [study.name, comparison.problem.name]))
            if metric and metric.reached:
                heading += f", to {words.target_words(study)}"
            headings[comparison.by(metric or study.metric)] = heading
    return SideBySide(studies, headings)


def problems_table(study: StudyResults) -> Table:
    sides = SideBySide([study], {each: each.problem.name for each in comparisons(study)})
    columns = sides.outcome_columns()
    legend = sentences(f"{study.metric.heading} in each problem.", words.metric_remarks(study))
    if sides.block:
        columns += sides.rank_columns(digits=2)
        legend = sentences(legend, sides.rank_words)
    title = f"{study.name}: {study.metric.words} in each problem ({study.description})"
    table = sides.table(title, columns, legend, sides.methods)
    return replace(table, reminder=words.censoring_reminder(study) if study.metric.reached else "")


def across_table(studies: list[StudyResults]) -> Table:
    sides = across(studies)
    columns = sides.outcome_columns() + sides.rank_columns(digits=2)
    shown = []
    for study in studies:
        shown.append(f"{study.name}: {study.metric.heading}; {study.description}.")
        shown.append(words.metric_remarks(study))
    legend = sentences(*shown, sides.rank_words)
    return sides.table("Methods across studies", columns, legend, sides.methods)
