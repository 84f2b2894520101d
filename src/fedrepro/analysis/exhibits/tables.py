"""The tables that a manifest calls for."""

from collections.abc import Iterator

from fedrepro.analysis import metrics, papers
from fedrepro.analysis.exhibits.exhibit import (
    Exhibit,
    Place,
    PlannedStudy,
    every_run,
    planned_studies,
)
from fedrepro.store.manifest import Manifest, StudyEntry


def tables_of(manifest: Manifest) -> dict[str, Exhibit]:
    tables = list(joint_tables(manifest))
    for planned in planned_studies(manifest):
        tables += study_tables(planned)
    return {table.name: table for table in tables if table.runs}


def study_tables(planned: PlannedStudy) -> Iterator[Exhibit]:
    study = planned.study

    def table(kind: str, maker: str, place: Place = "detail") -> Exhibit:
        return planned.exhibit(kind, f"tables.{maker}", study.runs, place)

    if len(planned.problems) > 1:
        yield table("problems", "side_by_side:problems_table", "lead")
    metric = metrics.metric_of(study.settings)
    if metric.is_of_a_column or metric is metrics.CLIENT_ACCURACY:
        yield table("metric", "study:metric_table", "lead")
    has_target = study.settings.get("target") is not None
    leads_with_target = metric in (metrics.ACCURACY, metrics.ROUNDS_TO_TARGET)
    if has_target and leads_with_target:
        yield table("target", "study:target_table", "lead")
    yield table("accuracy", "study:accuracy_table", "lead")
    if has_target and not leads_with_target:
        yield table("target", "study:target_table")
    if any(variant.may_record("pseudo labels") for variant in study.variants):
        yield table("pseudo-labels", "study:pseudo_label_table")
    if study.baseline:
        yield table("comparison", "baseline:comparison_table", "comparison")
    if study.tuned:
        yield table("tuning", "baseline:tuning_table", "comparison")
    yield table("by-class", "breakdown:by_class")
    yield table("confusion", "breakdown:confusion")
    if any(data.test_sites for data in study.data_sets):
        yield table("worst-site", "breakdown:worst_site")
        yield table("by-site", "breakdown:by_site")
        yield table("by-site-and-class", "breakdown:by_site_and_class")
    has_personal_models = any(variant.has_personal_models for variant in study.variants)
    if study.has_simulated_clients or has_personal_models or metric is metrics.CLIENT_ACCURACY:
        yield table("by-client", "breakdown:by_client")


def joint_tables(manifest: Manifest) -> Iterator[Exhibit]:
    studies = manifest.studies
    if any(study.paper in papers.NAMES for study in studies):
        yield Exhibit("claims", "tables.papers:claims_table", every_run(studies), "claims")
    for table in papers.TABLES:
        shown = {
            study.name: [run for run in study.runs if papers.is_row(run, table.rows)]
            for study in papers.tabulated(studies, table)
        }
        maker = "rounds_table" if table is papers.FEDCOR_TABLE else "accuracy_table"
        options = {"table": table}
        yield Exhibit(table.name, f"tables.papers:{maker}", shown, "papers", options=options)
    for count, group in enumerate(comparable(studies), 1):
        name = "across-studies" if count == 1 else f"across-studies-{count}"
        yield Exhibit(name, "tables.side_by_side:across_table", every_run(group), "across")
    if manifest.has_overview:
        boards = {
            "selectors": ("selectors", papers.tabulated(studies, papers.FEDCOR_TABLE)),
            "few-labels": ("few_labels", [s for s in studies if s.experiment == papers.SCENARIOS]),
        }
        for name, (maker, group) in boards.items():
            shown = every_run([study for study in group if not study.reductions])
            yield Exhibit(f"leaderboard-{name}", f"tables.leaderboards:{maker}", shown, "overview")


def comparable(studies: list[StudyEntry]) -> list[list[StudyEntry]]:
    """Return the groups of studies that all share two or more methods."""
    groups: list[tuple[set[str], list[StudyEntry]]] = []
    for study in studies:
        own = {run.row for run in study.runs}
        for shared, members in groups:
            if len(shared & own) > 1:
                shared.intersection_update(own)
                members.append(study)
                break
        else:
            groups.append((own, [study]))
    return [members for _, members in groups if len(members) > 1]
