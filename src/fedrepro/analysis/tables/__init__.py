"""Every table of a results folder, as CSV, Markdown and LaTeX.

May import `claims` and the modules of `analysis` itself.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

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


@lru_cache(maxsize=1)
def all_tables(results: Results) -> list[tuple[Exhibit, Table]]:
    """The files, the report and the terminal show the same tables, so they are made once."""
    return list(made(tables_of(results.manifest).values(), studies(results)))


def write_tables(results: Results, only: str = "") -> None:
    folder = results.folder
    index = Index(folder / "tables")
    if only:
        wanted = [each for name, each in tables_of(results.manifest).items() if name == only]
        tables = list(made(wanted, studies(results)))
    else:
        tables = all_tables(results)
    for _, table in tables:
        index.add({"name": table.name, "title": table.title})
        for suffix, render in FORMATS.items():
            write_text(folder / "tables" / f"{table.name}{suffix}", render(table))
    index.close(only)
