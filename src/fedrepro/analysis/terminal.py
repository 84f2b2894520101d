"""The main tables as plain text, for the end of a run."""

import textwrap

from fedrepro.analysis.exhibits import Exhibit, tables_of
from fedrepro.analysis.ledger import SUMMARY
from fedrepro.analysis.results import Results
from fedrepro.analysis.studies import StudyResults, studies
from fedrepro.analysis.tables import all_tables
from fedrepro.analysis.tables.formats import as_plain_text
from fedrepro.files import write_text


def write_summary(results: Results) -> None:
    write_text(results.folder / SUMMARY, summary(results))


def summary(results: Results) -> str:
    exhibits = tables_of(results.manifest).values()
    by_name = {table.name: table for _, table in all_tables(results)}
    paragraphs = []
    for study in studies(results):
        shown = main_tables(study, [each for each in exhibits if each.study == study.name])
        names = [each.name for each in shown if each.name in by_name]
        text = "\n\n".join(as_plain_text(by_name[name]) for name in names)
        paragraphs.append(f"{text}\n{textwrap.fill(study.remarks, 100)}".rstrip())
    paragraphs.append(textwrap.fill(results.manifest.note, 100))
    return "\n\n".join(paragraphs).rstrip()


def main_tables(study: StudyResults, exhibits: list[Exhibit]) -> list[Exhibit]:
    leads = [each for each in exhibits if each.place == "lead"]
    compared = [each for each in exhibits if each.place == "comparison"]
    # The first table alone may hide the validation accuracy that a user tunes on by hand.
    is_validated = any(len(variant["final_validation_accuracy"]) for variant in study.variants)
    if study.entry.tuned or not is_validated:
        leads = leads[:1]
    return leads + compared[::-1]
