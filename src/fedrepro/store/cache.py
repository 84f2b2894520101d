"""Reads and writes the cache, which has one folder for each job, named by the job's key."""

import fcntl
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from fedrepro.errors import Damaged
from fedrepro.files import copy_file, read_optional_json, stamp_of, update_bytes, write_json
from fedrepro.store.integrity import Stored, is_whole, reading, with_checksum
from fedrepro.store.record import KEY, FrozenJob, Position, Record, TrainingRecord
from fedrepro.store.sealed import EndedRun, check_details
from fedrepro.store.upgrade.files import in_todays_form
from fedrepro.store.upgrade.jobs import checked_rounds, upgraded_job, upgraded_record

RESULTS = Path("results")
CACHE = RESULTS / "cache"
MEMO = CACHE / "file-digests"
"""This folder keeps what is known of users' data files, so that each is read only once."""
NOTEBOOKS = CACHE / "notebooks"
"""This folder keeps the arguments of `run` and `train` as files. A dict becomes `NAME.yaml`."""
NOTEBOOK_CODE = NOTEBOOKS / "code"
NOTEBOOK_DATA = NOTEBOOKS / "data"
REUSED = "reused"
"""This subfolder of a cache holds copies of the jobs that were trained elsewhere."""
TRAINING_KINDS = ("run", "warmup", "gp-warmup")

RESULT_FILES = {
    "data": ("train_images.npy", "test_images.npy", "labels.npz", "dataset.json"),
    "weights": ("weights.safetensors",),
    "partition": ("partition.npz",),
    "warmup": ("checkpoint.pt",),
    "gp-warmup": ("checkpoint.pt",),
    "run": ("rounds.csv", "details.npz"),
}
"""A finished job must have the files of its kind, beside its record."""

AnyRecord = TypeVar("AnyRecord", bound=Record | TrainingRecord)


@dataclass(frozen=True)
class File:
    """This descriptor gives the path of one file in an artifact's folder."""

    name: str

    def __get__(self, artifact: "Artifact", owner: type) -> Path:
        return artifact.folder / self.name


@dataclass(frozen=True)
class Artifact:
    """An artifact is one job's folder. The job has finished once its `record` is there."""

    folder: Path

    # What the job is.
    job = File("job.json")
    record = File("record.json")
    reused_from = File("source.json")
    pin = File("pinned")
    """A pin marks a run as in use, even if no results folder lists it."""

    # What the job keeps as it runs.
    lock = File("lock")
    holder = File("holder.json")
    """This file names the process that holds the lock."""
    log = File("log.txt")
    failure = File("failure.txt")
    """This file says why the job last failed."""
    source_files = File("source.txt")
    """This file says where a data set's files are, until they are prepared."""
    progress = File("progress.json")
    rounds_so_far = File("progress.csv")
    checkpoint = File("checkpoint.pt")
    reads = File("reads.json")
    """This file lists what users' code had read by the last checkpoint."""
    rounds_before = File("before.csv")
    """This file has the rounds of the run that this one is to replace."""

    # What the job makes.
    rounds = File("rounds.csv")
    details = File("details.npz")
    weights = File("weights.safetensors")
    logits = File("logits.npz")
    """These logits are the last model's, on the test set."""
    contact_sheet = File("contact-sheet.png")

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def kind(self) -> str:
        return self.folder.parent.name

    # Checking its files.

    @property
    def required_files(self) -> list[Path]:
        results = [self.folder / name for name in RESULT_FILES[self.kind]]
        return [self.record, *results]

    @property
    def complete(self) -> bool:
        """A job is complete if it has finished and is whole. A damaged one is made again."""
        return self.record.exists() and not self.damage

    @property
    def damage(self) -> Path | None:
        """The damage is a finished job's first missing or unreadable file, if it has one."""
        if not self.record.exists():
            return None
        stamps = [stamp_of(path) for path in self.required_files if path.is_file()]
        return _first_damaged_file(self, tuple(stamps))

    def check(self) -> None:
        """Raise Damaged unless all the files of a finished job can be read."""
        for path in self.required_files:
            if not is_whole(path):
                raise Damaged(path)
        if self.kind == "run":
            self.read_run()
        elif self.kind in TRAINING_KINDS:
            self.read_training_record()
        else:
            self.read_record()

    # Each of these raises Damaged if it cannot read its file.

    def read_record(self) -> Record:
        return self.read_record_as(Record)

    def read_training_record(self) -> TrainingRecord:
        return self.read_record_as(TrainingRecord)

    def read_record_as(self, model: type[AnyRecord]) -> AnyRecord:
        with reading(self.record):
            return model(**in_todays_form(self.record, upgraded_record))

    def read_job(self) -> Stored:
        return in_todays_form(self.job, upgraded_job)

    def read_run(self) -> EndedRun:
        record = self.read_training_record()
        if record.key != self.key:
            raise Damaged(self.record)
        rounds = checked_rounds(self.rounds, record)
        with reading(self.details):
            details = self.details.read_bytes()
        check_details(details, self.details)
        return EndedRun(record, rounds, details)

    # Each of these is None, or empty, if its file is missing or damaged.

    @property
    def training_record(self) -> TrainingRecord | None:
        with suppress(Damaged):
            return self.read_training_record()
        return None

    @property
    def frozen_job(self) -> FrozenJob | None:
        with suppress(Damaged, ValidationError):
            return FrozenJob.model_validate(self.read_job())
        return None

    @property
    def title(self) -> str:
        job = self.frozen_job
        return job.title if job else ""

    @property
    def needs(self) -> dict[str, str]:
        """A job needs the folders that it starts from, which are listed here by role."""
        job = self.frozen_job
        return job.needs if job else {}

    @property
    def position(self) -> Position | None:
        with suppress(ValidationError):
            return Position.model_validate(read_optional_json(self.progress))
        return None

    @property
    def source(self) -> str:
        """The source is the folder that the job was copied from, or empty if it was made here."""
        return str(read_optional_json(self.reused_from).get("source", ""))

    @property
    def files_read(self) -> dict[str, str]:
        """These digests are of the files that the user's code had read when the job last saved."""
        if not self.record.exists():
            return read_optional_json(self.reads) or read_optional_json(self.replacement.reads)
        record = self.training_record
        return record.reads if record else {}

    @property
    def prepared_data(self) -> "Artifact":
        """A run was trained and tested on this data, which lies in the same cache as the run."""
        root = self.folder.parents[1]
        if root.name == REUSED:
            root = root.parent
        data_key = Path(self.needs.get("data", "unknown")).name
        return Artifact(root / "data" / data_key)

    @property
    def busy(self) -> bool:
        """An artifact is busy while a process is running its job."""
        # With filelock, two processes that asked at once would take each other for the job.
        try:
            with self.lock.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    # Changing it.

    def write_record(self, record: Record | TrainingRecord) -> None:
        write_json(self.record, with_checksum(record.model_dump()))

    def mark_source(self, source: str) -> None:
        write_json(self.reused_from, {"source": source})

    def copy_from(self, other: "Artifact", record: TrainingRecord) -> None:
        """Take the files of a finished training, but not its frozen job, which names code."""
        self.record.unlink(missing_ok=True)
        for path in (other.rounds, other.details, other.weights, other.checkpoint, other.logits):
            if path.is_file():
                copy_file(path, self.folder / path.name)
            else:
                (self.folder / path.name).unlink(missing_ok=True)
        self.write_record(record)

    def restore(self, run: EndedRun) -> None:
        """Replace the run's numbers by a good copy of them. Its weights stay."""
        update_bytes(self.rounds, run.rounds)
        update_bytes(self.details, run.details)
        self.write_record(run.record)

    @property
    def replacement(self) -> "Artifact":
        """A job that is forced to train again does so in this folder."""
        return Artifact(self.folder / "again")

    @property
    def under_way(self) -> "Artifact":
        """Unless it is forced, the job goes on in this folder, from the checkpoint that is there.

        It takes up a stopped replacement only if it has no checkpoint of its own.
        """
        if self.replacement.folder.exists() and not self.checkpoint.exists():
            return self.replacement
        return self

    def take_replacement(self) -> None:
        """Move a finished replacement's files in. If interrupted, a second call finishes it."""
        new = self.replacement
        if not new.record.exists():
            return
        self.record.unlink(missing_ok=True)
        results = [path for path in new.folder.iterdir() if path != new.record]
        for path in [*results, new.record]:
            path.replace(self.folder / path.name)
        new.folder.rmdir()

    def delete(self) -> None:
        if self.folder.is_symlink():
            self.folder.unlink()
        elif self.folder.exists():
            self.record.unlink(missing_ok=True)  # first, so that no part passes for whole
            shutil.rmtree(self.folder)


@cache
def _first_damaged_file(artifact: Artifact, stamps: tuple[str, ...]) -> Path | None:
    """Check an artifact once for each state of its files, which `stamps` stands for."""
    try:
        artifact.check()
    except Damaged as error:
        return error.path
    return None


def run_artifact(cache: Path, key: str) -> Artifact:
    return Artifact(cache / "run" / key)


def cache_beside(folder: Path) -> Path:
    """Return the cache that a results folder's runs were trained in."""
    if folder.name in ("", ".."):  # such a path does not show its parent
        folder = folder.resolve()
    return folder.parent / CACHE.name


def artifact_with_weights(record: TrainingRecord, *caches: Path) -> Artifact | None:
    """Return the artifact with the weights of the training that wrote this record, if any."""
    for cache_folder in caches:
        for root in (cache_folder, cache_folder / REUSED):
            artifact = run_artifact(root.absolute(), record.key)
            if artifact.weights.exists() and artifact.training_record == record:
                return artifact
    return None


def artifacts_in(folder: Path) -> list[Artifact]:
    """Return the jobs' folders in `folder`. Only a folder that is named by a key is one."""
    if not folder.is_dir():
        return []
    artifacts = []
    for path in sorted(folder.iterdir()):
        is_job_folder = KEY.fullmatch(path.name) and path.is_dir()
        if is_job_folder and os.access(path, os.R_OK | os.X_OK):  # a colleague's may be private
            artifacts.append(Artifact(path))
    return artifacts
