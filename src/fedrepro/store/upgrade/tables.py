"""Reads the tables of a results folder of format 1, which a user may have edited or sorted."""

import csv
import gzip
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from fedrepro.store.integrity import UNREADABLE
from fedrepro.store.record import Standing, TrainingRecord
from fedrepro.store.rounds import RoundRow, first_difference
from fedrepro.store.upgrade.jobs import are_plausible, in_order

NAMING_COLUMNS = ("study", "method", "label", "seed", "key")
"""In a table of many runs, these say which run a row is of."""
USUAL_COLUMNS = {
    *("accuracy", "balanced_accuracy", "auc", "loss", "validation_accuracy"),
    *("client_trainings", "loss_reports", "pseudo_share", "pseudo_precision", "tail_images"),
}
"""Every run has these columns, even if it leaves them empty."""
SUMMARY_PRECISION = 2e-6

Rounds = list[RoundRow]
"""Such a list is one copy of all of a run's rows."""


def readable_rows(table: Path) -> Iterator[RoundRow]:
    """Yield a table's rows as far as they can be read. A run that lacks some is named later."""
    opener = gzip.open if table.suffix == ".gz" else open
    with suppress(*UNREADABLE), opener(table, "rt", encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            has_each_cell_once = None not in row and None not in row.values()
            if has_each_cell_once:
                yield row | {"key": row["key"].removeprefix("'")}


def rounds_in(tables: list[Path]) -> dict[str, list[Rounds]]:
    """Return the copies of each run's rounds, by the run's key.

    Each table has a copy for each label of each study that lists the run.
    """
    copies = defaultdict(list)
    for table in tables:
        by_listing = defaultdict(list)
        for row in readable_rows(table):
            cells = {name: cell for name, cell in row.items() if name not in NAMING_COLUMNS}
            by_listing[row["key"], row.get("study"), row.get("label")].append(cells)
        for (key, _, _), rows in by_listing.items():
            copies[key].append(without_others_columns(rows))
    return copies


def without_others_columns(rows: Rounds) -> Rounds:
    """Drop the columns that the table has only for other runs."""
    its_columns = []
    for name in rows[0]:
        if name in USUAL_COLUMNS or any(row[name] for row in rows):
            its_columns.append(name)
    trimmed = []
    for row in rows:
        trimmed.append({name: row[name] for name in its_columns})
    return trimmed


def plausible_copies(copies: list[Rounds], record: TrainingRecord) -> list[Rounds]:
    """Return the copies that could be all of the record's run, each put back in order."""
    plausible = []
    for rows in copies:
        with suppress(*UNREADABLE):
            ordered = in_order(rows)
            if are_plausible(ordered, record):
                plausible.append(ordered)
    return plausible


def equal_copies(rows: Rounds, copies: list[Rounds]) -> list[Rounds]:
    return [other for other in copies if not first_difference(rows, other)]


def is_borne_out(rows: Rounds, summaries: list[RoundRow]) -> bool:
    """Return whether the rounds give one of their run's rows of runs.csv, if it has any."""
    return not summaries or any(gives_summary(rows, summary) for summary in summaries)


def gives_summary(rows: Rounds, summary: RoundRow) -> bool:
    """Return whether a finished run's rounds give each number that its row of runs.csv states."""
    with suppress(*UNREADABLE):
        measures = measures_of(rows)
        stated = {name: float(summary[name]) for name in measures if summary.get(name)}
        return not any(abs(measures[name] - stated[name]) > SUMMARY_PRECISION for name in stated)
    return False


def measures_of(rows: Rounds) -> dict[str, float]:
    """Return a finished run's numbers in runs.csv, as those releases computed them."""
    last = rows[-1]
    measures = {f"final_{name}": float(last[name]) for name in USUAL_COLUMNS if last.get(name)}
    tested = [row for row in rows if row["phase"] == last["phase"] and row["accuracy"]]
    measures["best_accuracy"] = max(float(row["accuracy"]) for row in tested)
    after_training = [float(row["accuracy"]) for row in tested if int(row["round"])]
    if after_training:
        measures["mean_accuracy"] = fmean(after_training)
    return measures


def standing_of(summary: RoundRow) -> Standing:
    """Return how far a run had got, by its row of runs.csv.

    The path of its log names the job that it was in. A published folder has no such path.
    """
    log = Path(summary["log"] or f"run/{summary['key']}/log.txt")
    return Standing.model_validate(
        {
            "key": summary["key"],
            "job_kind": log.parts[-3],
            "job_key": log.parts[-2],
            "has_failed": summary["status"] == "failed",
            "round": summary["round"] or None,
        }
    )
