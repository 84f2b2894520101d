"""The main tables as plain text, for the end of a run."""

import textwrap

from fedrepro.analysis.exhibits import Exhibit, tables_of
from fedrepro.analysis.ledger import SUMMARY
from fedrepro.analysis.results import Results
from fedrepro.analysis.studies import StudyResults, studies
from fedrepro.analysis.tables import all_tables
from fedrepro.analysis.tables.formats import Table, as_plain_text
from fedrepro.files import write_text


def write_summary(results: Results) -> None:
    write_text(results.folder / SUMMARY, summary(results))


def summary(results: Results) -> str:
    paragraphs = []
    for study, tables in main_tables(results).items():
        text = "\n\n".join(map(as_plain_text, tables))
        paragraphs.append(f"{text}\n{textwrap.fill(study.remarks, 100)}".rstrip())
    paragraphs.append(textwrap.fill(results.manifest.note, 100))
    return "\n\n".join(paragraphs).rstrip()


def main_tables(results: Results) -> dict[StudyResults, list[Table]]:
    """Return the tables that sum each study up, as far as its results allow them."""
    exhibits = tables_of(results.manifest).values()
    by_name = {table.name: table for _, table in all_tables(results)}
    tables = {}
    for study in studies(results):
        own = [exhibit for exhibit in exhibits if exhibit.study == study.name]
        names = [exhibit.name for exhibit in main_exhibits(study, own)]
        tables[study] = [by_name[name] for name in names if name in by_name]
    return tables


def main_exhibits(study: StudyResults, exhibits: list[Exhibit]) -> list[Exhibit]:
    leads = [each for each in exhibits if each.place == "lead"]
    compared = [each for each in exhibits if each.place == "comparison"]
    # The first table alone may hide the validation accuracy that a user tunes on by hand.
    is_validated = any(len(variant["final_validation_accuracy"]) for variant in study.variants)
    if study.entry.tuned or not is_validated:
        leads = leads[:1]
    return leads + compared[::-1]
