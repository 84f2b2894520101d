"""The cache: one folder a job, named by its key. docs/formats.md describes the files."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedrepro.files import read_json

RESULTS = Path("results")
CACHE = RESULTS / "cache"
MEMO = CACHE / "file-digests"
FORMAT = 1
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
class Artifact:
    """One job's folder. It is complete once `record` exists, which is written last."""

    folder: Path

    @property
    def job(self) -> Path:
        return self.folder / "job.json"

    @property
    def record(self) -> Path:
        return self.folder / "record.json"

    @property
    def marker(self) -> Path:
        """The one file that Snakemake owns, and so may delete."""
        return self.folder / "done"

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    @property
    def failure(self) -> Path:
        """Why the last attempt failed, as plain text."""
        return self.folder / "failure.txt"

    @property
    def progress(self) -> Path:
        return self.folder / "progress.json"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.pt"

    @property
    def rounds(self) -> Path:
        return self.folder / "rounds.csv"

    @property
    def details(self) -> Path:
        return self.folder / "details.npz"

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def complete(self) -> bool:
        """One that lost a file which others read is made again."""
        needed = (self.record.name, *NEEDED.get(self.folder.parent.name, ()))
        return all((self.folder / name).exists() for name in needed)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Wait out any other process at this job, such as one whose driver was killed."""
        with (self.folder / "lock").open("a") as lock:
            with suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @property
    def busy(self) -> bool:
        try:
            with (self.folder / "lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def read_record(self) -> dict[str, Any]:
        record: dict[str, Any] = read_json(self.record)
        return record


def run_artifact(cache: Path, key: str) -> Artifact:
    return Artifact(cache / "run" / key)
