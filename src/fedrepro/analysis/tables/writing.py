"""Makes the tables that a results folder's manifest declares, and writes their files."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from fedrepro.analysis.exhibits import Exhibit, tables_of
from fedrepro.analysis.index import Index
from fedrepro.analysis.making import make_exhibit, shown_by
from fedrepro.analysis.stored_results import StoredResults
from fedrepro.analysis.study_results import StudyResults, results_by_study
from fedrepro.analysis.tables.formats import FORMATS
from fedrepro.analysis.tables.table import Table
from fedrepro.files import write_text


def write_tables(results: StoredResults, only: str = "") -> None:
    """Write every table in every format, or else `only` the table of that name."""
    index = Index(results.folder / "tables")
    tables = tables_named(only, results) if only else all_tables(results)
    for _, table in tables:
        index.add({"name": table.name, "title": table.title})
        for suffix, as_text in FORMATS.items():
            write_text(index.folder / f"{table.name}{suffix}", as_text(table))
    index.close(only)


@lru_cache(maxsize=1)
def all_tables(results: StoredResults) -> list[tuple[Exhibit, Table]]:
    """Return every table with its declaration.

    The files, the report and the terminal show the same tables, so one process, such as that of
    `fedrepro report`, makes them once. Under Snakemake each stage is a process of its own.
    """
    exhibits = tables_of(results.manifest).values()
    return list(make_tables(exhibits, results_by_study(results)))


def tables_named(name: str, results: StoredResults) -> list[tuple[Exhibit, Table]]:
    """Return the one table of this name, or none if the results so far do not allow it."""
    exhibits = [exhibit for exhibit in tables_of(results.manifest).values() if exhibit.name == name]
    return list(make_tables(exhibits, results_by_study(results)))


def make_tables(
    exhibits: Iterable[Exhibit], all_studies: list[StudyResults]
) -> Iterator[tuple[Exhibit, Table]]:
    """Make those of the declared tables that the results so far allow."""
    for exhibit in exhibits:
        table = make_exhibit(exhibit, shown_by(exhibit, all_studies))
        if table:
            yield exhibit, replace(table, name=exhibit.name)
