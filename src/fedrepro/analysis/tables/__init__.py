"""Every table of a results folder, as CSV, Markdown and LaTeX.

May import `claims` and the modules of `analysis` itself.
"""

from pathlib import Path

from fedrepro.analysis.claims import judge
from fedrepro.analysis.index import Index
from fedrepro.analysis.results import load_results
from fedrepro.analysis.studies import studies
from fedrepro.analysis.tables.breakdown import breakdown_tables
from fedrepro.analysis.tables.comparison import across_tables, comparison_tables
from fedrepro.analysis.tables.formats import FORMATS
from fedrepro.analysis.tables.leaderboards import leaderboards
from fedrepro.analysis.tables.papers import claims_table, paper_tables
from fedrepro.analysis.tables.study import study_tables
from fedrepro.files import write_text


def write_tables(folder: Path, only: str = "") -> None:
    results = load_results(folder)
    found = studies(results)
    kinds = (study_tables, comparison_tables, breakdown_tables)
    tables = [
        claims_table(judge(found), results.manifest.note),
        *paper_tables(found),
        *across_tables(found),
        *(leaderboards(found) if results.manifest.has_overview else ()),
        *(table for study in found for kind in kinds for table in kind(study)),
    ]
    index = Index(folder / "tables")
    for table in (each for each in tables if only in ("", each.name)):
        index.add({"name": table.name, "title": table.title})
        for suffix, render in FORMATS.items():
            write_text(folder / "tables" / f"{table.name}{suffix}", render(table))
    index.close(only)
