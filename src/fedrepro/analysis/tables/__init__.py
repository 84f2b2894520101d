"""Every table of a results folder, as CSV, Markdown and LaTeX.

May import `claims` and the modules of `analysis` itself.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from fedrepro.analysis.exhibits import Exhibit, tables_of
from fedrepro.analysis.index import Index
from fedrepro.analysis.making import make, shown_by
from fedrepro.analysis.results import Results
from fedrepro.analysis.studies import StudyResults, studies
from fedrepro.analysis.tables.formats import FORMATS, Table
from fedrepro.files import write_text


def made(exhibits: Iterable[Exhibit], found: list[StudyResults]) -> Iterator[tuple[Exhibit, Table]]:
    """Yield those of the tables that the results so far allow."""
    for exhibit in exhibits:
        if table := make(exhibit, shown_by(exhibit, found)):
            yield exhibit, replace(table, name=exhibit.name)


def write_tables(results: Results, only: str = "") -> None:
    folder = results.folder
    wanted = [each for name, each in tables_of(results.manifest).items() if only in ("", name)]
    index = Index(folder / "tables")
    for _, table in list(made(wanted, studies(results))):
        index.add({"name": table.name, "title": table.title})
        for suffix, render in FORMATS.items():
            write_text(folder / "tables" / f"{table.name}{suffix}", render(table))
    index.close(only)
