"""Collect a results folder's runs, or make its tables, figures or report."""

import sys
from importlib import import_module
from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.store.folder import cache_beside

STAGES = ("collect", "tables", "figures", "report")


def present(stage: str, folder: Path) -> None:
    module = import_module(f"fedrepro.analysis.{stage}")  # each stage pays for its own imports
    if stage == "collect":
        module.collect(folder, cache_beside(folder))
    else:
        getattr(module, f"write_{stage}")(folder)


if __name__ == "__main__":
    try:
        present(sys.argv[1], Path(sys.argv[2]))
    except InputError as error:
        sys.exit(f"error: {error}")
