"""A compact copy of a results folder, fit to keep in version control."""

import shutil
from pathlib import Path

from fedrepro.analysis.figures import write_figures
from fedrepro.analysis.report import write_report
from fedrepro.analysis.results import ROUNDS, RUNS, load_results, write_frame
from fedrepro.analysis.tables import write_tables
from fedrepro.errors import InputError


def publish(folder: Path, target: Path) -> None:
    """Copy the stored results without the paths of logs, and build all else from the copy."""
    if folder.resolve() == target.resolve():
        raise InputError(f"{folder} cannot be published onto itself. Name another folder.")
    results = load_results(folder)
    results.manifest.write(target)
    shutil.copyfile(folder / "records.json", target / "records.json")
    write_frame(target / "runs.csv", results.runs.assign(log=""), RUNS)
    write_frame(target / "rounds.csv.gz", results.rounds, ROUNDS)
    shutil.rmtree(target / "details", ignore_errors=True)
    shutil.copytree(folder / "details", target / "details")
    write_tables(target)
    write_figures(target)
    write_report(target)
