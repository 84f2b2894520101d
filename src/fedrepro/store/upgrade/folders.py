"""Recovers the runs of a results folder of format 1, where the user's tables were their only copy.

Nothing in such a folder has a checksum. So a run's rounds are put back in order, and are believed
only if they give what runs.csv says of them.
"""

import csv
import gzip
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from statistics import fmean

from fedrepro.errors import Damaged
from fedrepro.files import optional
from fedrepro.store.integrity import CHECKSUM, UNREADABLE, Stored, reading
from fedrepro.store.record import INVENTORY, KEY, Standing, TrainingRecord
from fedrepro.store.rounds import Row, first_difference, rows_as_csv
from fedrepro.store.sealed import EndedRun, UnfinishedRun, check_details
from fedrepro.store.upgrade.jobs import are_plausible, checked_rounds, in_order, upgraded_record

IDENTITY = ("study", "method", "label", "seed", "key")
USUAL_COLUMNS = {
    *("accuracy", "balanced_accuracy", "auc", "loss", "validation_accuracy"),
    *("client_trainings", "loss_reports", "pseudo_share", "pseudo_precision", "tail_images"),
}
ROUNDS_TABLES = (".rounds.csv", "rounds.csv", "rounds.csv.gz")
"""The hidden spare comes first, as nobody opens it."""
RUNS_TABLES = (".runs.csv", "runs.csv")
SUMMARY_PRECISION = 2e-6

Copies = dict[str, list[list[Row]]]
"""The copies of each run's rounds, by its key."""


def is_of_format_1(folder: Path) -> bool:
    """Its manifest tells, if that can be read."""
    manifest = optional(folder / "manifest.json")
    if "format" in manifest:
        return manifest["format"] == 1 and CHECKSUM not in manifest
    return not (folder / INVENTORY).exists()


class Format1Folder:
    """A folder of a later format has no runs here."""

    def __init__(self, path: Path, cache: Path) -> None:
        self.path = path
        self.cache = cache
        self.is_due = is_of_format_1(path)

    @cached_property
    def records(self) -> Stored:
        records = optional(self.path / "records.json")
        return records if all(map(KEY.fullmatch, records)) else {}

    def keyed(self, pattern: str) -> list[Path]:
        paths = sorted(self.path.glob(pattern)) if self.is_due else []
        return [path for path in paths if KEY.fullmatch(path.stem)]

    @cached_property
    def set_aside(self) -> list[Path]:
        """The folders of the runs that it no longer lists."""
        return [path for path in self.keyed("unlisted/*") if (path / "record.json").exists()]

    @cached_property
    def tabled(self) -> list[str]:
        """The keys of the runs in its tables, which their details show if records.json is lost."""
        if not self.is_due:
            return []
        return list(self.records) or [path.stem for path in self.keyed("details/*.npz")]

    @cached_property
    def keys(self) -> set[str]:
        return {*self.tabled, *(path.name for path in self.set_aside)}

    def run(self, key: str) -> EndedRun:
        aside = self.path / "unlisted" / key
        if key not in self.tabled:
            return run_in(aside)
        try:
            return self.from_tables(key)
        except Damaged:
            with suppress(Damaged):
                return run_in(aside)
            raise

    def recover(self, but_for: set[str]) -> tuple[list[EndedRun], list[Damaged]]:
        """Return the runs that can be believed, and an error for each of the others."""
        recovered, lost = [], []
        for key in sorted(self.keys - but_for):
            try:
                recovered.append(self.run(key))
            except Damaged as error:
                lost.append(error)
        return recovered, lost

    def from_tables(self, key: str) -> EndedRun:
        cached = None
        with suppress(Damaged):
            cached = run_in(self.cache / "run" / key)
        try:
            record = record_of(self.records.get(key), key, self.path / "records.json")
        except Damaged:
            if not cached:
                raise
            record = cached.record
        if cached and cached.record != record:
            cached = None
        rows = self.believed_rows(record, cached)
        details = cached.details if cached else details_in(self.path / "details" / f"{key}.npz")
        scores = optional(self.path / "scores" / f"{key}.json")
        return EndedRun(record, rows_as_csv(rows), details, scores)

    def believed_rows(self, record: TrainingRecord, cached: EndedRun | None) -> list[Row]:
        """Of the copies that runs.csv bears out, return the one that most others agree with."""
        copies = plausible(self.rounds[record.key], record)
        if cached:
            copies.insert(0, cached.rows())

        def support(rows: list[Row]) -> int:
            return sum(not first_difference(rows, other) for other in copies)

        summaries = [each for each in self.summaries[record.key] if each.get("final_accuracy")]
        borne_out = [rows for rows in copies if not summaries or gives_any(rows, summaries)]
        if borne_out:
            return max(borne_out, key=support)
        if cached and support(copies[0]) > 1:  # so it is runs.csv that was edited
            return copies[0]
        is_compressed = not (self.path / "rounds.csv").exists() and self.has("rounds.csv.gz")
        table = self.path / ("rounds.csv.gz" if is_compressed else "rounds.csv")
        doubt = "It contradicts runs.csv. If you edited only that, delete it." if copies else ""
        raise Damaged(table, doubt)

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    @cached_property
    def rounds(self) -> Copies:
        return rounds_in([self.path / name for name in ROUNDS_TABLES])

    @cached_property
    def summaries(self) -> dict[str, list[Row]]:
        """The rows of runs.csv and of its spare, by key."""
        found = defaultdict(list)
        for name in RUNS_TABLES if self.is_due else ():
            for row in readable_rows(self.path / name):
                found[row["key"]].append(row)
        return found

    @cached_property
    def unfinished(self) -> dict[str, UnfinishedRun]:
        """The runs that had begun or had failed when it was last collected."""
        found = {}
        rounds = rounds_in([self.path / "unfinished-rounds.csv"] if self.is_due else [])
        for key, summaries in self.summaries.items():
            with suppress(*UNREADABLE):  # the run then shows as not begun, and loses no result
                standing = standing_of(summaries[0])
                has_ended = summaries[0]["status"] not in ("pending", "failed")
                if not has_ended and standing.has_begun:
                    rows = in_order(rounds[key][0]) if rounds[key] else []
                    found[key] = UnfinishedRun(standing, rows_as_csv(rows))
        return found

    @property
    def way_out(self) -> str:
        """What a user can do about runs that cannot be recovered, once the others are sealed."""
        return (
            "Restore it. Or, to train the runs that it has lost again, delete records.json, "
            f"details/ and unlisted/ in {self.path}: its other runs are safe in runs/."
        )

    def delete_records(self) -> None:
        """This comes last, as upgrading the manifest reads them."""
        if self.tabled or self.summaries:
            (self.path / "records.json").unlink(missing_ok=True)

    def delete_files(self) -> None:
        """Delete what held its runs, once they are all sealed. The user's own files stay."""
        spares = [self.path / ".rounds.csv", self.path / ".runs.csv"]
        markers = self.path.glob(".collected-*")
        for path in [*self.keyed("details/*.npz"), *self.keyed("scores/*.json"), *spares, *markers]:
            path.unlink(missing_ok=True)
        for folder in self.keyed("unlisted/*"):
            shutil.rmtree(folder)
        for name in ("details", "scores", "unlisted"):
            with suppress(OSError):
                (self.path / name).rmdir()


def has_format_1_runs(folder: Path) -> bool:
    return (folder / "records.json").exists()


def record_of(stored: Stored | None, key: str, path: Path) -> TrainingRecord:
    if not stored or CHECKSUM in stored:
        raise Damaged(path)
    with reading(path):
        record = TrainingRecord.model_validate(upgraded_record(stored, path.parent))
    if record.key != key:
        raise Damaged(path)
    return record


def details_in(path: Path) -> bytes:
    with reading(path):
        details = path.read_bytes()
    check_details(details, path)
    return details


def run_in(folder: Path) -> EndedRun:
    """Read a run's folder in a cache, or in unlisted/."""
    record = record_of(optional(folder / "record.json"), folder.name, folder / "record.json")
    rounds = checked_rounds(folder / "rounds.csv", record)
    details = details_in(folder / "details.npz")
    return EndedRun(record, rounds, details, optional(folder / "scores.json"))


def readable_rows(table: Path) -> Iterator[Row]:
    """Yield a table's rows as far as they can be read. A run that lacks some is then named."""
    opener = gzip.open if table.suffix == ".gz" else open
    with suppress(*UNREADABLE), opener(table, "rt", encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            if None not in row and None not in row.values():
                yield row | {"key": row["key"].removeprefix("'")}


def rounds_in(tables: list[Path]) -> Copies:
    """Each table has a copy of a run for each label of each study that lists it."""
    copies: Copies = defaultdict(list)
    for table in tables:
        by_listing = defaultdict(list)
        for row in readable_rows(table):
            listing = row["key"], row.get("study"), row.get("label")
            by_listing[listing].append({name: row[name] for name in row if name not in IDENTITY})
        for (key, *_), rows in by_listing.items():
            copies[key].append(without_others_columns(rows))
    return copies


def without_others_columns(rows: list[Row]) -> list[Row]:
    own = [name for name in rows[0] if name in USUAL_COLUMNS or any(row[name] for row in rows)]
    return [{name: row[name] for name in own} for row in rows]


def plausible(copies: list[list[Row]], record: TrainingRecord) -> list[list[Row]]:
    found = []
    for rows in copies:
        with suppress(*UNREADABLE):
            if are_plausible(in_order(rows), record):
                found.append(in_order(rows))
    return found


def gives_any(rows: list[Row], summaries: list[Row]) -> bool:
    return any(gives(rows, summary) for summary in summaries)


def gives(rows: list[Row], summary: Row) -> bool:
    """Whether a finished run's rounds give its row of runs.csv, as those releases computed it."""
    with suppress(*UNREADABLE):
        last = rows[-1]
        tested = [row for row in rows if row["phase"] == last["phase"] and row["accuracy"]]
        trained = [float(row["accuracy"]) for row in tested if int(row["round"])]
        measures = {f"final_{name}": float(last[name]) for name in USUAL_COLUMNS if last.get(name)}
        measures["best_accuracy"] = max(float(row["accuracy"]) for row in tested)
        if trained:
            measures["mean_accuracy"] = fmean(trained)
        stated = {name: float(summary[name]) for name in measures if summary.get(name)}
        return not any(abs(measures[name] - stated[name]) > SUMMARY_PRECISION for name in stated)
    return False


def standing_of(summary: Row) -> Standing:
    """The path of its log names the job that it was in. A published folder has no such path."""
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
