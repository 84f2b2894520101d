"""Gives the main tables as plain text, for the end of a run."""

import textwrap

from fedrepro.analysis.exhibits import Exhibit, tables_of
from fedrepro.analysis.ledger import SUMMARY
from fedrepro.analysis.metrics import VALIDATION_ACCURACY
from fedrepro.analysis.stored_results import StoredResults
from fedrepro.analysis.study_results import StudyResults, results_by_study
from fedrepro.analysis.tables import all_tables
from fedrepro.analysis.tables.formats import as_plain_text
from fedrepro.analysis.tables.table import Table
from fedrepro.files import write_text

WIDTH = 100


def write_summary(results: StoredResults) -> None:
    write_text(results.folder / SUMMARY, summary(results))


def summary(results: StoredResults) -> str:
    """Return each study's main tables with its remarks, and then the configuration's note."""
    paragraphs = []
    for study, tables in main_tables(results).items():
        text = "\n\n".join(map(as_plain_text, tables))
        paragraphs.append(f"{text}\n{textwrap.fill(study.remarks, WIDTH)}".rstrip())
    paragraphs.append(textwrap.fill(results.manifest.note, WIDTH))
    return "\n\n".join(paragraphs).rstrip()


def main_tables(results: StoredResults) -> dict[StudyResults, list[Table]]:
    """Return the tables that sum each study up, as far as its results allow them."""
    declared = list(tables_of(results.manifest).values())
    made = {table.name: table for _, table in all_tables(results)}
    tables = {}
    for study in results_by_study(results):
        exhibits = main_exhibits(study, declared)
        tables[study] = [made[exhibit.name] for exhibit in exhibits if exhibit.name in made]
    return tables


def main_exhibits(study: StudyResults, declared: list[Exhibit]) -> list[Exhibit]:
    """Return a study's first lead, and then its tuning and its comparison with the baseline."""
    exhibits = [exhibit for exhibit in declared if exhibit.study == study.name]
    leads = [exhibit for exhibit in exhibits if exhibit.placement == "lead"]
    comparisons = [exhibit for exhibit in exhibits if exhibit.placement == "comparison"]
    comparisons.reverse()
    if may_be_tuned_by_hand(study):
        # The first lead alone may hide the validation accuracy.
        return leads + comparisons
    return [leads[0], *comparisons]


def may_be_tuned_by_hand(study: StudyResults) -> bool:
    is_validated = any(len(variant[VALIDATION_ACCURACY.column]) for variant in study.variants)
    return is_validated and not study.entry.tuned
