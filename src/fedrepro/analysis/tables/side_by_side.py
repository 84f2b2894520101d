"""Makes the tables that have a row for each method, and a column for each problem."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import nan

from fedrepro.analysis.comparison import Comparison, Row, study_comparisons
from fedrepro.analysis.metrics import Metric
from fedrepro.analysis.problems import Problem
from fedrepro.analysis.ranking import Ranking, widest_ranking
from fedrepro.analysis.study_results import StudyResults
from fedrepro.analysis.tables import notes, phrases
from fedrepro.analysis.tables.cells import (
    GRID_UNFINISHED,
    mean_and_reached_cell,
    with_unfinished_runs,
)
from fedrepro.analysis.tables.table import Mark, Table
from fedrepro.analysis.text import MISSING, number, sentences


def problems_table(study: StudyResults) -> Table:
    """Set the problems of one study side by side."""
    headings = {comparison: comparison.problem.name for comparison in study_comparisons(study)}
    board = SideBySide([study], headings)
    columns = board.outcome_columns()
    legend = sentences(f"{study.metric.heading} in each problem.", notes.on_metric(study))
    if board.ranking:
        columns += board.rank_columns(digits=2)
        legend = sentences(legend, board.note_on_ranks)
    title = phrases.title(study, f"{study.metric.words} in each problem")
    table = board.table(title, columns, legend, board.methods)
    if study.metric.reached:
        return replace(table, reminder=notes.censoring_reminder(study))
    return table


def across_table(studies: list[StudyResults]) -> Table:
    """Set the problems of several studies side by side, each by its own study's metric."""
    board = side_by_side(studies)
    columns = board.outcome_columns() + board.rank_columns(digits=2)
    legend = []
    for study in studies:
        legend.append(f"{study.name}: {study.metric.heading}; {study.description}.")
        legend.append(notes.on_metric(study))
    legend.append(board.note_on_ranks)
    return board.table("Methods across studies", columns, sentences(*legend), board.methods)


@dataclass(frozen=True)
class Column:
    """A column has a cell for some of the methods, which it knows by their names."""

    heading: str
    cells: dict[str, str]
    winners: tuple[str, ...] = ()
    """The winners are the methods whose cells are bold."""

    def cell(self, method: str) -> str:
        return self.cells.get(method, MISSING)


def outcome_columns(heading: str, comparison: Comparison) -> list[Column]:
    """Return a problem's column of means. Rounds to a target have the steady count beside them."""
    cells = {row.name: outcome_cell(row, comparison.metric) for row in comparison.rows}
    winners = tuple(row.name for row in comparison.winners)
    columns = [Column(heading, cells, winners)]
    if comparison.metric.reached:
        steady = comparison.steady.metric
        steady_cells = {}
        for row in comparison.rows:
            steady_cells[row.name] = mean_and_reached_cell(row.variant, steady)
        columns.append(Column(f"{heading}: steady", steady_cells))
    return columns


def outcome_cell(row: Row, metric: Metric) -> str:
    """Return a row's mean, with all that its name and its column do not say of it."""
    variant = row.variant
    if not variant:
        return GRID_UNFINISHED
    mark = Mark(
        overrides=variant.own_overrides,
        adapted=variant.entry.adapted,
        hides_personal_models=variant.entry.has_personal_models and metric.tests_global_model,
    )
    return mark.appended_to(with_unfinished_runs(variant, mean_and_reached_cell(variant, metric)))


@dataclass(frozen=True)
class SideBySide:
    """This class holds the comparisons that share one table, and ranks their methods."""

    studies: list[StudyResults]
    headings: dict[Comparison, str]
    """Each problem's comparison is mapped to the heading of its column."""

    @property
    def compared(self) -> list[Comparison]:
        return list(self.headings)

    @cached_property
    def rows(self) -> list[Row]:
        rows = []
        for comparison in self.compared:
            rows += comparison.rows
        return rows

    @cached_property
    def methods(self) -> list[str]:
        """The methods are the distinct names of the rows."""
        names = [row.name for row in self.rows]
        return list(dict.fromkeys(names))

    @cached_property
    def ranking(self) -> Ranking | None:
        """The ranking covers some of the table's methods, in some of its comparisons."""
        return widest_ranking(self.compared)

    @property
    def has_steady_ranks(self) -> bool:
        if not self.ranking:
            return False
        return any(comparison.metric.steady for comparison in self.ranking.comparisons)

    def mean_ranks(self, steady: bool = False) -> dict[str, float]:
        return self.ranking.mean_ranks(steady) if self.ranking else {}

    def outcome_columns(self) -> list[Column]:
        columns = []
        for comparison, heading in self.headings.items():
            columns += outcome_columns(heading, comparison)
        return columns

    def rank_columns(self, digits: int) -> list[Column]:
        columns = [self.rank_column("Mean rank", self.mean_ranks(), digits)]
        if self.has_steady_ranks:
            columns.append(self.rank_column("Steady rank", self.mean_ranks(steady=True), digits))
        return columns

    def rank_column(self, heading: str, ranks: dict[str, float], digits: int) -> Column:
        cells = {name: number(ranks.get(name, nan), digits) for name in self.methods}
        return Column(heading, cells)

    @property
    def note_on_ranks(self) -> str:
        """This note says which methods are ranked, and over which problems."""
        ranking = self.ranking
        if not ranking:
            return (
                "No method is ranked, as the columns have no one largest set of rivals in common."
            )
        if len(ranking.comparisons) == len(self.compared):
            over = "all problems"
        else:
            over = "; ".join(self.headings[comparison] for comparison in ranking.comparisons)
        if len(ranking.methods) == len(self.methods):
            among = "all rows"
        else:
            among = "; ".join(name for name in self.methods if name in ranking.methods)
        note = f"Ranks are among {among}, and are means over {over}, once all their runs are in."
        if not all(row.is_ranked for row in self.rows):
            note += " Bounds, and methods outside their own scenario, are not ranked."
        if self.has_steady_ranks:
            note += " The steady rank is by the last tenth, or by the steady count."
        return note

    @property
    def note_on_cells(self) -> str:
        """This note explains the means, their steady twins and the bold cells."""
        problems_by_metric: dict[Metric, list[Problem]] = {}
        for comparison in self.compared:
            problems_by_metric.setdefault(comparison.metric, []).append(comparison.problem)
        on_twins = [
            notes.on_steady_twin(metric, problems)
            for metric, problems in problems_by_metric.items()
        ]
        return sentences(
            notes.SPREAD,
            *dict.fromkeys(on_twins),
            notes.on_bold(self.compared),
            notes.on_lost_runs(self.studies, problems_by_metric.keys()),
        )

    @property
    def caveat(self) -> str:
        if len(self.studies) == 1:
            return self.studies[0].caveat
        return notes.joint_caveat(self.studies)

    def table(self, title: str, columns: list[Column], legend: str, methods: list[str]) -> Table:
        """Make a table of these columns, with its rows in the order of `methods`."""
        header = ["Method"]
        rows = {method: [method] for method in methods}
        bold = set()
        for column in columns:
            bold |= {(methods.index(winner), len(header)) for winner in column.winners}
            header.append(column.heading)
            for method, row in rows.items():
                row.append(column.cell(method))
        return Table(
            title=title,
            header=header,
            rows=list(rows.values()),
            caveat=self.caveat,
            legend=sentences(legend, self.note_on_cells),
            bold=bold,
            has_daggers=any(map(has_adapted_method, self.studies)),
        )


def has_adapted_method(study: StudyResults) -> bool:
    return any(variant.entry.adapted for variant in study.variants)


def side_by_side(studies: list[StudyResults], metric: Metric | None = None) -> SideBySide:
    """Set all the problems of some studies side by side, by this metric or else by their own."""
    headings = {}
    for study in studies:
        for comparison in study_comparisons(study):
            heading = study.name
            if comparison.problem.name:
                heading += f", {comparison.problem.name}"
            if metric and metric.reached:
                heading += f", to {phrases.target_accuracy(study)}"
            headings[comparison.by(metric or study.metric)] = heading
    return SideBySide(studies, headings)
