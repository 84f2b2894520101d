"""Collect a results folder's runs, or make its tables, figures or report."""

import os
import sys
from importlib import import_module
from pathlib import Path

from fedrepro.store import CACHE

STAGES = ("collect", "tables", "figures", "report")


def present(stage: str, folder: Path) -> None:
    module = import_module(f"fedrepro.analysis.{stage}")  # each stage pays for its own imports
    if stage == "collect":
        module.collect(folder, Path(os.path.normpath(folder / os.pardir / CACHE.name)))
    else:
        getattr(module, f"write_{stage}")(folder)


if __name__ == "__main__":
    present(sys.argv[1], Path(sys.argv[2]))
