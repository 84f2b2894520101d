"""The cache: one folder a job, named by its key."""

import fcntl
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from fedrepro.errors import Damaged
from fedrepro.files import copy_file, read_json, stamp_of, write_json, write_text
from fedrepro.store.integrity import (
    Record,
    Row,
    check_details,
    check_record,
    check_rows,
    is_whole,
    read_rows,
    rows_as_csv,
)

RESULTS = Path("results")
CACHE = RESULTS / "cache"
MEMO = CACHE / "file-digests"
REUSED = "reused"
"""The part of a cache that holds copies of what was trained elsewhere."""
FORMAT = 1
KEY = re.compile("[0-9a-f]{16}")
TRAINING = ("run", "warmup", "gp-warmup")
"""The kinds of job that train."""

NEEDED = {
    "data": ("train_images.npy", "test_images.npy", "labels.npz", "dataset.json"),
    "weights": ("weights.safetensors",),
    "partition": ("partition.npz",),
    "warmup": ("checkpoint.pt",),
    "gp-warmup": ("checkpoint.pt",),
    "run": ("rounds.csv", "details.npz"),
}


@dataclass(frozen=True)
class Result:
    """What a finished job left, wherever it is stored."""

    record: Record
    rows: list[Row]
    files: dict[str, Path]
    """Where its other files are, by their names in a cache."""

    def save(self, artifact: "Artifact") -> None:
        is_other = optional(artifact.record) != self.record
        for path in [artifact.record, *[artifact.logits, artifact.scores] * is_other]:
            path.unlink(missing_ok=True)
        for name, path in self.files.items():
            copy_file(path, artifact.folder / name)
        if self.rows:
            write_text(artifact.rounds, rows_as_csv(self.rows))
        write_json(artifact.record, self.record)


@dataclass(frozen=True)
class File:
    """An attribute that gives the path of a file in its artifact's folder."""

    name: str

    def __get__(self, artifact: "Artifact", owner: type) -> Path:
        return artifact.folder / self.name


@dataclass(frozen=True)
class Artifact:
    """One job's folder. Its `record` is written last."""

    folder: Path

    job = File("job.json")
    record = File("record.json")
    source_files = File("source.txt")  # says where a data set's files are, until it is prepared
    pin = File("pinned")  # marks a run as in use, though no results folder lists it
    lock = File("lock")
    log = File("log.txt")
    failure = File("failure.txt")  # why it last failed
    progress = File("progress.json")
    rounds_so_far = File("progress.csv")
    reads = File("reads.json")  # what users' code had read by the last checkpoint
    checkpoint = File("checkpoint.pt")
    rounds = File("rounds.csv")
    rounds_before = File("before.csv")  # those of the run that this one is to replace
    details = File("details.npz")
    weights = File("weights.safetensors")
    logits = File("logits.npz")  # the last model's, on the test set
    scores = File("scores.json")  # by class and site, which only a results folder keeps
    contact_sheet = File("contact-sheet.png")

    @property
    def replacement(self) -> "Artifact":
        """Where a job is trained when that is forced."""
        return Artifact(self.folder / "again")

    @property
    def complete(self) -> bool:
        """One that is damaged is made again."""
        return self.record.exists() and not self.damage

    @property
    def damage(self) -> Path | None:
        """A finished job's first file that is missing or not whole."""
        if not self.record.exists():
            return None
        return _damage(self, tuple(path.is_file() and stamp_of(path) for path in self.needed))

    @property
    def kind(self) -> str:
        """A results folder keeps runs alone, under another name."""
        return self.folder.parent.name if self.folder.parent.name in NEEDED else "run"

    @property
    def needed(self) -> list[Path]:
        return [self.record, *(self.folder / name for name in NEEDED[self.kind])]

    def result(self) -> Result | None:
        """None if it has not finished. Raises Damaged."""
        if not self.record.exists():
            return None
        for path in self.needed:
            if not is_whole(path):
                raise Damaged(path)
        record, rows = self.read_record(), []
        if self.kind == "run":
            check_record(self.record, record, self.folder.name)
            check_rows(self.rounds, rows := read_rows(self.rounds), record)
            check_details(self.details)
        paths = (self.details, self.weights, self.checkpoint, self.logits, self.scores)
        return Result(record, rows, {path.name: path for path in paths if path.is_file()})

    def read_record(self) -> Record:
        record: Record = read_json(self.record)
        return record

    @property
    def source(self) -> str:
        """Where it was copied from. Empty if it was made here."""
        return str(optional(self.folder / "source.json").get("source", ""))

    def mark_source(self, source: str) -> None:
        write_json(self.folder / "source.json", {"source": source})

    def read_reads(self) -> dict[str, str]:
        if self.record.exists():
            return dict(optional(self.record).get("reads", {}))
        return optional(self.reads) or optional(self.replacement.reads)

    def read_needs(self) -> dict[str, str]:
        """The folders that its job starts from, by their roles."""
        job = optional(self.job)
        needs: dict[str, str] = job.get("needs", job.get("inputs", {}))
        return needs

    @property
    def prepared_data(self) -> "Artifact":
        """What a run was trained and tested on, in the cache that the run is in."""
        root = self.folder.parents[1]
        name = Path(self.read_needs().get("data", "unknown")).name
        return Artifact((root.parent if root.name == REUSED else root) / "data" / name)

    def take_replacement(self) -> None:
        """Once that is whole. If this is interrupted, doing it again finishes it."""
        new = self.replacement
        if not new.record.exists():
            return
        self.record.unlink(missing_ok=True)
        for path in sorted(new.folder.iterdir(), key=lambda path: path == new.record):
            path.replace(self.folder / path.name)
        new.folder.rmdir()

    def delete(self) -> None:
        if self.folder.is_symlink():
            self.folder.unlink()
        elif self.folder.exists():
            self.record.unlink(missing_ok=True)  # first, so that no part passes for whole
            shutil.rmtree(self.folder)

    @property
    def busy(self) -> bool:
        """Asks without filelock, with which two that asked at once would see each other."""
        try:
            with self.lock.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False


@cache
def _damage(artifact: Artifact, stamps: tuple[object, ...]) -> Path | None:
    try:
        artifact.result()
    except Damaged as error:
        return error.path
    return None


def optional(path: Path) -> dict[str, Any]:
    """A JSON file that can be done without, so that a missing or damaged one counts as empty."""
    with suppress(Damaged, FileNotFoundError):  # a running job may have just removed it
        if path.is_file() and isinstance(content := read_json(path), dict):
            return content
    return {}


def run_artifact(cache: Path, key: str) -> Artifact:
    return Artifact(cache / "run" / key)


def with_weights(record: Record, *caches: Path) -> Artifact | None:
    """Where the weights of this very training are."""
    roots = (each for cache in caches for each in (cache, cache / REUSED))
    found = (run_artifact(root.absolute(), record["key"]) for root in roots)
    return next((a for a in found if a.weights.exists() and optional(a.record) == record), None)


def artifacts_in(folder: Path) -> list[Artifact]:
    """Only a folder that is named by a key is ours. A colleague's may be closed to us."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    keyed = (path for path in paths if KEY.fullmatch(path.name) and path.is_dir())
    return [Artifact(path) for path in keyed if os.access(path, os.R_OK | os.X_OK)]
