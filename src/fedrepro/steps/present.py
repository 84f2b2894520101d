"""Collect a results folder's runs, or make its tables, its figures, one of those, or its report."""

import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from fedrepro.analysis.ledger import STAGES, Ledger
from fedrepro.errors import InputError
from fedrepro.files import locked
from fedrepro.store.manifest import Manifest

if TYPE_CHECKING:
    from fedrepro.analysis.results import Results


def present(folder: Path, stages: Sequence[str] = STAGES, *name: str) -> "Results":
    """Write these stages' files. `name` singles out a table or a figure of the last one."""
    from fedrepro.analysis.collect import collect, write_long_tables  # pandas is slow to import
    from fedrepro.analysis.results import load_results
    from fedrepro.steps.catch_up import catch_up

    Manifest.read(folder)  # so that no lock is left in a folder that is not ours
    modules = {stage: import_module(f"fedrepro.analysis.{stage}") for stage in stages}
    with locked(folder / ".lock"):
        if "collect" in stages:
            catch_up(folder)
            collect(folder)
        results, ledger = load_results(folder), Ledger(folder)
        for stage in stages:
            if stage == "collect":
                write_long_tables(results)
                ledger.add(stage)
            else:
                getattr(modules[stage], f"write_{stage}")(results, *name)
                ledger.add(stage, *name)
    return results


if __name__ == "__main__":
    wanted, folder_name, *exhibit = sys.argv[1:]
    try:
        # A single table or figure waits for no rule `collect`, which would wait for every run.
        present(Path(folder_name), ["collect", wanted] if exhibit else [wanted], *exhibit)
    except InputError as error:
        sys.exit(f"error: {error}")
