"""Recovers the runs of a results folder of format 1, where the user's tables were their only copy.

Nothing in such a folder has a checksum. So a run's rounds are put back in order, and are believed
only if they give what runs.csv says of them.
"""

import shutil
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fedrepro.errors import Damaged
from fedrepro.files import read_optional_json
from fedrepro.store.integrity import CHECKSUM, UNREADABLE, Stored, reading
from fedrepro.store.record import INVENTORY, KEY, MANIFEST, TrainingRecord
from fedrepro.store.rounds import RoundRow, rows_as_csv
from fedrepro.store.sealed import EndedRun, UnfinishedRun, check_details
from fedrepro.store.upgrade.files import is_format_1
from fedrepro.store.upgrade.jobs import checked_rounds, in_order, upgraded_record
from fedrepro.store.upgrade.tables import (
    Rounds,
    equal_copies,
    is_borne_out,
    plausible_copies,
    readable_rows,
    rounds_in,
    standing_of,
)

ROUNDS_TABLES = (".rounds.csv", "rounds.csv", "rounds.csv.gz")
"""The hidden backup comes first, as nobody opens it."""
RUNS_TABLES = (".runs.csv", "runs.csv")


def is_format_1_folder(folder: Path) -> bool:
    """Return whether a folder is of format 1, by its manifest if that can be read."""
    manifest = read_optional_json(folder / MANIFEST)
    if "format" in manifest:
        return is_format_1(manifest)
    return not (folder / INVENTORY).exists()


class Recovery(NamedTuple):
    """A recovery has the runs that can be believed, and an error for each of the others."""

    runs: list[EndedRun]
    lost: list[Damaged]


class Format1Folder:
    """This class reads a results folder's runs of format 1. A later folder has none."""

    def __init__(self, path: Path, cache: Path) -> None:
        self.path = path
        self.cache = cache
        self.needs_upgrade = is_format_1_folder(path)

    # Which runs it has.

    @cached_property
    def records(self) -> Stored:
        """records.json holds the runs' records by key. Another program's file gives none."""
        records = read_optional_json(self.path / "records.json")
        is_ours = all(map(KEY.fullmatch, records))
        return records if is_ours else {}

    def keyed(self, pattern: str) -> list[Path]:
        """Return the paths that match the pattern, and are named by a key."""
        if not self.needs_upgrade:
            return []
        return [path for path in sorted(self.path.glob(pattern)) if KEY.fullmatch(path.stem)]

    @cached_property
    def set_aside(self) -> list[Path]:
        """A run that was no longer listed was set aside in one of these folders."""
        return [path for path in self.keyed("unlisted/*") if (path / "record.json").exists()]

    @cached_property
    def keys_in_tables(self) -> list[str]:
        """The tables hold the runs of these keys. If records.json is lost, details/ names them."""
        if not self.needs_upgrade:
            return []
        if self.records:
            return list(self.records)
        return [path.stem for path in self.keyed("details/*.npz")]

    @cached_property
    def keys(self) -> set[str]:
        """Every ended run has its key here, whether it is in the tables or was set aside."""
        aside = {path.name for path in self.set_aside}
        return aside.union(self.keys_in_tables)

    # Its tables.

    @cached_property
    def rounds(self) -> dict[str, list[Rounds]]:
        """The tables may hold several copies of an ended run's rounds, listed here by key."""
        return rounds_in([self.path / name for name in ROUNDS_TABLES])

    @cached_property
    def summaries(self) -> dict[str, list[RoundRow]]:
        """A run's summaries are its rows in runs.csv and in the backup, listed here by key."""
        rows_by_key = defaultdict(list)
        if self.needs_upgrade:
            for name in RUNS_TABLES:
                for row in readable_rows(self.path / name):
                    rows_by_key[row["key"]].append(row)
        return rows_by_key

    @property
    def rounds_table(self) -> Path:
        """The user knows of this table of rounds, unlike its hidden backup."""
        plain = self.path / "rounds.csv"
        compressed = self.path / "rounds.csv.gz"
        if compressed.exists() and not plain.exists():
            return compressed
        return plain

    # Recovering its runs.

    def recover(self, excluding: set[str]) -> Recovery:
        """Read all the folder's ended runs, except those with these keys."""
        recovery = Recovery(runs=[], lost=[])
        for key in sorted(self.keys - excluding):
            try:
                recovery.runs.append(self.run(key))
            except Damaged as error:
                recovery.lost.append(error)
        return recovery

    def run(self, key: str) -> EndedRun:
        """Return an ended run from the tables, or else from where it was set aside."""
        aside = self.path / "unlisted" / key
        if key not in self.keys_in_tables:
            return run_in(aside)
        try:
            return self.from_tables(key)
        except Damaged:
            with suppress(Damaged):
                return run_in(aside)
            raise

    def from_tables(self, key: str) -> EndedRun:
        """Put a run together from the tables, and from the cache if that has the same training."""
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
        scores = read_optional_json(self.path / "scores" / f"{key}.json")
        return EndedRun(record, rows_as_csv(rows), details, scores)

    def believed_rows(self, record: TrainingRecord, cached: EndedRun | None) -> Rounds:
        """Of the copies that runs.csv bears out, return the one that most others agree with."""
        copies = plausible_copies(self.rounds[record.key], record)
        if cached:
            copies.insert(0, cached.rows())

        def support(rows: Rounds) -> int:
            return len(equal_copies(rows, copies))

        summaries = [row for row in self.summaries[record.key] if row.get("final_accuracy")]
        borne_out = [rows for rows in copies if is_borne_out(rows, summaries)]
        if borne_out:
            return max(borne_out, key=support)
        if cached and support(copies[0]) > 1:  # so it is runs.csv that was edited
            return copies[0]
        doubt = "It contradicts runs.csv. If you edited only that, delete it." if copies else ""
        raise Damaged(self.rounds_table, doubt)

    @cached_property
    def unfinished(self) -> dict[str, UnfinishedRun]:
        """These runs, by key, had begun or had failed when the folder was last collected."""
        if not self.needs_upgrade:
            return {}
        runs = {}
        rounds = rounds_in([self.path / "unfinished-rounds.csv"])
        for key, summaries in self.summaries.items():
            with suppress(*UNREADABLE):  # the run then shows as not begun, and loses no result
                standing = standing_of(summaries[0])
                is_unfinished = summaries[0]["status"] in ("pending", "failed")
                if is_unfinished and standing.has_begun:
                    rows = in_order(rounds[key][0]) if rounds[key] else []
                    runs[key] = UnfinishedRun(standing, rows_as_csv(rows))
        return runs

    @property
    def remedy(self) -> str:
        """This advice is for runs that cannot be recovered, once the others are sealed."""
        return (
            "Restore it. Or, to train the runs that it has lost again, delete records.json, "
            f"details/ and unlisted/ in {self.path}: its other runs are safe in runs/."
        )

    # Once its runs are sealed.

    def delete_records(self) -> None:
        """Delete records.json. This comes last, as upgrading the manifest reads it."""
        if self.keys_in_tables or self.summaries:
            (self.path / "records.json").unlink(missing_ok=True)

    def delete_files(self) -> None:
        """Delete the runs' old files, once all runs are sealed. The user's own files stay."""
        paths = [
            *self.keyed("details/*.npz"),
            *self.keyed("scores/*.json"),
            self.path / ".rounds.csv",
            self.path / ".runs.csv",
            *self.path.glob(".collected-*"),
        ]
        for path in paths:
            path.unlink(missing_ok=True)
        for folder in self.keyed("unlisted/*"):
            shutil.rmtree(folder)
        for name in ("details", "scores", "unlisted"):
            with suppress(OSError):
                (self.path / name).rmdir()


def has_format_1_runs(folder: Path) -> bool:
    return (folder / "records.json").exists()


def record_of(stored: Stored | None, key: str, path: Path) -> TrainingRecord:
    """Return the record of format 1 that `path` has for this key, or raise Damaged."""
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
    record_file = folder / "record.json"
    record = record_of(read_optional_json(record_file), folder.name, record_file)
    rounds = checked_rounds(folder / "rounds.csv", record)
    details = details_in(folder / "details.npz")
    return EndedRun(record, rounds, details, read_optional_json(folder / "scores.json"))
