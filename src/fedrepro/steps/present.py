"""Collect a results folder's runs, or make its tables, its figures, one of those, or its report."""

import sys
from importlib import import_module
from pathlib import Path

from fedrepro.analysis.ledger import Ledger
from fedrepro.errors import InputError
from fedrepro.files import locked
from fedrepro.store.folder import cache_beside

STAGES = ("collect", "tables", "figures", "report")


def present(stage: str, folder: Path, *name: str) -> None:
    module = import_module(f"fedrepro.analysis.{stage}")  # each stage pays for its own imports
    if stage == "collect":
        import_module("fedrepro.steps.catch_up").catch_up(folder)
        module.collect(folder, cache_beside(folder))
    else:
        getattr(module, f"write_{stage}")(folder, *name)


def main(stage: str, folder: Path, *name: str) -> None:
    """A single table or figure waits for no `collect`, which would wait for every run."""
    import_module(f"fedrepro.analysis.{stage}")  # while another stage has the lock
    with locked(folder / ".lock"):
        if name:
            present("collect", folder)
            Ledger(folder).add("collect")
        present(stage, folder, *name)
        Ledger(folder).add(stage, *name)


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
    except InputError as error:
        sys.exit(f"error: {error}")
