"""Collect a results folder's runs, or make its tables, its figures, one of those, or its report."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from joblib import parallel_config

from fedrepro.analysis.collect import collect, write_long_tables
from fedrepro.analysis.ledger import STAGES, Ledger
from fedrepro.analysis.stored_results import StoredResults, load_results
from fedrepro.errors import InputError
from fedrepro.files import locked
from fedrepro.steps.backfill import backfill_logits
from fedrepro.store.manifest import Manifest

EVERY_CORE = -1


def present(folder: Path, stages: Sequence[str] = STAGES, exhibit: str = "") -> StoredResults:
    """Write these stages' files. `exhibit` singles out one table or figure."""
    with locked_for_writing(folder):
        if "collect" in stages:
            collect_runs(folder)
        ledger = Ledger(folder)
        results = load_results(folder)
        for stage in stages:
            write_stage(results, ledger, stage, exhibit)
    return results


def bring_up_to_date(folder: Path) -> None:
    """Collect the runs, and write the files of each stage that would not just repeat them."""
    with locked_for_writing(folder):
        collect_runs(folder)
        ledger = Ledger(folder)
        results = None
        with parallel_config(n_jobs=EVERY_CORE):
            for stage in STAGES:
                if ledger.would_repeat(stage):
                    continue
                if results is None:
                    results = load_results(folder)
                write_stage(results, ledger, stage)


def seal_runs(folder: Path) -> None:
    """Seal the runs as far as they have got. This is quick, as it makes nothing from them."""
    with locked_for_writing(folder):
        collect(folder)


@contextmanager
def locked_for_writing(folder: Path) -> Iterator[None]:
    Manifest.read(folder)  # so that no lock is left in a folder that is not ours
    with locked(folder / ".lock"):
        yield


def collect_runs(folder: Path) -> None:
    backfill_logits(folder)
    collect(folder)


def write_stage(results: StoredResults, ledger: Ledger, stage: str, exhibit: str = "") -> None:
    """Write a stage's files, and note them in the ledger.

    Each stage imports its own writers, so that it waits for no other stage's libraries.
    """
    if stage == "collect":
        write_long_tables(results)
        ledger.add(stage)
    elif stage == "tables":
        from fedrepro.analysis import tables

        tables.write_tables(results, exhibit)
        ledger.add(stage, exhibit)
    elif stage == "figures":
        from fedrepro.analysis import figures

        figures.write_figures(results, exhibit)
        ledger.add(stage, exhibit)
    else:
        from fedrepro.analysis import report, terminal

        report.write_report(results)
        terminal.write_summary(results)
        ledger.add(stage)


def main(stage: str, folder: str, exhibit: str = "") -> None:
    # A single table or figure waits for no rule `collect`, which would wait for every run.
    stages = ["collect", stage] if exhibit else [stage]
    try:
        present(Path(folder), stages, exhibit)
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
