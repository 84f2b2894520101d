"""Declares the tables that a manifest calls for."""

from collections.abc import Iterator
from dataclasses import dataclass

from fedrepro.analysis import metrics, papers
from fedrepro.analysis.exhibits.exhibit import (
    Exhibit,
    Placement,
    PlannedStudy,
    every_run,
    planned_studies,
)
from fedrepro.analysis.papers import PaperTable
from fedrepro.store.manifest import Manifest, StudyEntry


def tables_of(manifest: Manifest) -> dict[str, Exhibit]:
    """Return the tables by name. Within a part of the report, they stand in this order."""
    tables = list(joint_tables(manifest))
    for planned in planned_studies(manifest):
        tables += outcome_tables(planned)
        tables += comparison_tables(planned)
        tables += breakdown_tables(planned)
    return {table.name: table for table in tables if table.runs}


def study_table(
    planned: PlannedStudy, kind: str, maker: str, placement: Placement = "detail"
) -> Exhibit:
    """Declare a table of all of a study's runs."""
    return planned.exhibit(kind, maker, planned.study.runs, placement)


def outcome_tables(planned: PlannedStudy) -> Iterator[Exhibit]:
    """Yield the tables of how a study's runs ended, with the most apt first."""
    study = planned.study
    metric = metrics.metric_of(study.settings)
    has_target = study.settings.get("target") is not None
    leads_with_target = metric in (metrics.ACCURACY, metrics.ROUNDS_TO_TARGET)
    if len(planned.problems) > 1:
        yield study_table(planned, "problems", "tables.side_by_side:problems_table", "lead")
    if metric.is_of_a_column or metric is metrics.CLIENT_ACCURACY:
        yield study_table(planned, "metric", "tables.study:metric_table", "lead")
    if has_target and leads_with_target:
        yield study_table(planned, "target", "tables.study:target_table", "lead")
    yield study_table(planned, "accuracy", "tables.study:accuracy_table", "lead")
    if has_target and not leads_with_target:
        yield study_table(planned, "target", "tables.study:target_table")
    if any(variant.may_record("pseudo labels") for variant in study.variants):
        yield study_table(planned, "pseudo-labels", "tables.study:pseudo_label_table")


def comparison_tables(planned: PlannedStudy) -> Iterator[Exhibit]:
    if planned.study.baseline:
        yield study_table(planned, "comparison", "tables.baseline:comparison_table", "comparison")
    if planned.study.tuned:
        yield study_table(planned, "tuning", "tables.tuning:tuning_table", "comparison")


def breakdown_tables(planned: PlannedStudy) -> Iterator[Exhibit]:
    """Yield the tables of a study's results by class, by site and by client."""
    study = planned.study
    yield study_table(planned, "by-class", "tables.breakdown:by_class")
    yield study_table(planned, "confusion", "tables.breakdown:confusion")
    if any(data.test_sites for data in study.data_sets):
        yield study_table(planned, "worst-site", "tables.breakdown:worst_site")
        yield study_table(planned, "by-site", "tables.breakdown:by_site")
        yield study_table(planned, "by-site-and-class", "tables.breakdown:by_site_and_class")
    has_personal_models = any(variant.has_personal_models for variant in study.variants)
    is_judged_by_client = metrics.metric_of(study.settings) is metrics.CLIENT_ACCURACY
    if study.has_simulated_clients or has_personal_models or is_judged_by_client:
        yield study_table(planned, "by-client", "tables.breakdown:by_client")


def joint_tables(manifest: Manifest) -> Iterator[Exhibit]:
    """Yield the tables that belong to no one study."""
    studies = manifest.studies
    if any(study.paper in papers.NAMES for study in studies):
        yield Exhibit("claims", "tables.paper_tables:claims_table", every_run(studies), "claims")
    for table in papers.TABLES:
        yield paper_table(table, studies)
    for number, group in enumerate(comparable_groups(studies), 1):
        name = "across-studies" if number == 1 else f"across-studies-{number}"
        yield Exhibit(name, "tables.side_by_side:across_table", every_run(group), "across")
    if manifest.has_overview:
        selecting = papers.studies_in_table(studies, papers.FEDCOR_TABLE)
        yield leaderboard("selectors", "tables.leaderboards:selectors", selecting)
        scenarios = [study for study in studies if study.experiment == papers.SCENARIOS]
        yield leaderboard("few-labels", "tables.leaderboards:few_labels", scenarios)


def paper_table(table: PaperTable, studies: list[StudyEntry]) -> Exhibit:
    """Declare our version of one of the papers' tables, with just the runs of its rows."""
    shown = {}
    for study in papers.studies_in_table(studies, table):
        shown[study.name] = [run for run in study.runs if papers.is_row(run, table.rows)]
    if table.counts_rounds:
        maker = "tables.paper_tables:rounds_table"
    else:
        maker = "tables.paper_tables:accuracy_table"
    return Exhibit(table.name, maker, shown, "papers", options={"table": table})


def leaderboard(kind: str, maker: str, studies: list[StudyEntry]) -> Exhibit:
    """Declare a leaderboard over those of the studies that are not reduced."""
    full_size = [study for study in studies if not study.reductions]
    return Exhibit(f"leaderboard-{kind}", maker, every_run(full_size), "overview")


@dataclass
class StudyGroup:
    """A group is some studies, with the names of the rows that all of them have."""

    studies: list[StudyEntry]
    shared_rows: set[str]


def comparable_groups(studies: list[StudyEntry]) -> list[list[StudyEntry]]:
    """Return the groups of studies that all share two or more rows."""
    groups: list[StudyGroup] = []
    for study in studies:
        add_to_first_fitting_group(study, groups)
    return [group.studies for group in groups if len(group.studies) > 1]


def add_to_first_fitting_group(study: StudyEntry, groups: list[StudyGroup]) -> None:
    """Add a study to the first group that shares two of its rows, or else to a new group."""
    rows = {run.row for run in study.runs}
    for group in groups:
        if len(group.shared_rows & rows) > 1:
            group.studies.append(study)
            group.shared_rows &= rows
            return
    groups.append(StudyGroup([study], rows))
