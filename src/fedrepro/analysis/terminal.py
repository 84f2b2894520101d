"""The main tables as plain text, for the end of a run."""

import textwrap
from pathlib import Path

from fedrepro.analysis.results import load_results
from fedrepro.analysis.studies import studies
from fedrepro.analysis.tables.comparison import comparison_tables
from fedrepro.analysis.tables.formats import as_plain_text
from fedrepro.analysis.tables.study import accuracy_table, study_tables


def summary(folder: Path) -> str:
    results = load_results(folder)
    paragraphs, censored = [], False
    for study in studies(results):
        tables = study_tables(study)[:1] + comparison_tables(study)[::-1]
        # The target's table alone would hide the validation accuracy that a user tunes on.
        validated = any(len(each["final_validation_accuracy"]) for each in study.variants)
        if tables[0].name.endswith("_target"):
            censored |= not all(each["reached_target"].all() for each in study.variants)
            if validated and not study.entry.tuned:
                tables.insert(1, accuracy_table(study))
        text = "\n\n".join(map(as_plain_text, tables))
        paragraphs.append(f"{text}\n{textwrap.fill(study.remarks, 100)}".rstrip())
    if censored:
        paragraphs.append("A run that never reached its target counts at the whole round budget.")
    paragraphs.append(textwrap.fill(results.manifest.note, 100))
    return "\n\n".join(paragraphs).rstrip()
