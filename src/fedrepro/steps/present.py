"""Collect a results folder's runs, or make its tables, its figures, one of those, or its report."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from joblib import parallel_config

from fedrepro.analysis.collect import collect
from fedrepro.analysis.ledger import STAGES, Ledger
from fedrepro.analysis.results import Results, load_results
from fedrepro.errors import InputError
from fedrepro.files import locked
from fedrepro.steps.catch_up import catch_up
from fedrepro.store.manifest import Manifest

EVERY_CORE = -1
WRITERS = {
    "collect": [("collect", "write_long_tables")],
    "tables": [("tables", "write_tables")],
    "figures": [("figures", "write_figures")],
    "report": [("report", "write_report"), ("terminal", "write_summary")],
}
"""Each stage's functions are named, so that it waits for no other stage's libraries."""


def present(folder: Path, stages: Sequence[str] = STAGES, *name: str) -> Results:
    """Write these stages' files. `name` singles out a table or a figure of the last one."""
    with opened(folder, collects="collect" in stages) as ledger:
        results = load_results(folder)
        for stage in stages:
            write(results, ledger, stage, *(() if stage == "collect" else name))
    return results


def bring_up_to_date(folder: Path) -> None:
    """Collect the runs, and write the files of each stage that would not just repeat them."""
    with opened(folder, collects=True) as ledger, parallel_config(n_jobs=EVERY_CORE):
        results = None
        for stage in STAGES:
            if not ledger.would_repeat(stage):
                results = results or load_results(folder)
                write(results, ledger, stage)


@contextmanager
def opened(folder: Path, collects: bool) -> Iterator[Ledger]:
    Manifest.read(folder)  # so that no lock is left in a folder that is not ours
    with locked(folder / ".lock"):
        if collects:
            catch_up(folder)
            collect(folder)
        yield Ledger(folder)


def write(results: Results, ledger: Ledger, stage: str, *name: str) -> None:
    for module, function in WRITERS[stage]:
        writer = getattr(import_module(f"fedrepro.analysis.{module}"), function)
        writer(results, *name)
    ledger.add(stage, *name)


if __name__ == "__main__":
    wanted, folder_name, *exhibit = sys.argv[1:]
    try:
        # A single table or figure waits for no rule `collect`, which would wait for every run.
        present(Path(folder_name), ["collect", wanted] if exhibit else [wanted], *exhibit)
    except InputError as error:
        sys.exit(f"error: {error}")
