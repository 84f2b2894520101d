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
"""What has been learnt of users' data files is kept here, so that each is read once."""
NOTEBOOKS = CACHE / "notebooks"
"""What Python handed to `run` or `train` is kept here as files. A dict is `NAME.yaml`."""
NOTEBOOK_CODE = NOTEBOOKS / "code"
NOTEBOOK_DATA = NOTEBOOKS / "data"
REUSED = "reused"
"""The part of a cache that holds copies of what was trained elsewhere."""
TRAINING_KINDS = ("run", "warmup", "gp-warmup")
"""The kinds of job that train."""

RESULT_FILES = {
    "data": ("train_images.npy", "test_images.npy", "labels.npz", "dataset.json"),
    "weights": ("weights.safetensors",),
    "partition": ("partition.npz",),
    "warmup": ("checkpoint.pt",),
    "gp-warmup": ("checkpoint.pt",),
    "run": ("rounds.csv", "details.npz"),
}
"""The files that each kind of job must have written, beside its record."""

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
    """It marks a run as in use, though no results folder lists it."""

    # What the job keeps as it runs.
    lock = File("lock")
    holder = File("holder.json")
    """It names the process that has the lock."""
    log = File("log.txt")
    failure = File("failure.txt")
    """It says why the job last failed."""
    source_files = File("source.txt")
    """It says where a data set's files are, until they are prepared."""
    progress = File("progress.json")
    rounds_so_far = File("progress.csv")
    checkpoint = File("checkpoint.pt")
    reads = File("reads.json")
    """It lists what users' code had read by the last checkpoint."""
    rounds_before = File("before.csv")
    """It has the rounds of the run that this one is to replace."""

    # What the job makes.
    rounds = File("rounds.csv")
    details = File("details.npz")
    weights = File("weights.safetensors")
    logits = File("logits.npz")
    """It has the last model's logits on the test set."""
    contact_sheet = File("contact-sheet.png")

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def kind(self) -> str:
        return self.folder.parent.name

    # Whether it is whole.

    @property
    def required_files(self) -> list[Path]:
        results = [self.folder / name for name in RESULT_FILES[self.kind]]
        return [self.record, *results]

    @property
    def complete(self) -> bool:
        """Whether the job has finished and is whole. One that is damaged is made again."""
        return self.record.exists() and not self.damage

    @property
    def damage(self) -> Path | None:
        """The first file of a finished job that is missing or not whole, if there is one."""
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
        """The folders that its job starts from, by their roles."""
        job = self.frozen_job
        return job.needs if job else {}

    @property
    def position(self) -> Position | None:
        with suppress(ValidationError):
            return Position.model_validate(read_optional_json(self.progress))
        return None

    @property
    def source(self) -> str:
        """The folder that it was copied from. It is empty if it was made here."""
        return str(read_optional_json(self.reused_from).get("source", ""))

    @property
    def files_read(self) -> dict[str, str]:
        """A digest of each file that its own code had read by its end or its last checkpoint."""
        if not self.record.exists():
            return read_optional_json(self.reads) or read_optional_json(self.replacement.reads)
        record = self.training_record
        return record.reads if record else {}

    @property
    def prepared_data(self) -> "Artifact":
        """The data that a run was trained and tested on, in the cache that the run is in."""
        root = self.folder.parents[1]
        if root.name == REUSED:
            root = root.parent
        data_key = Path(self.needs.get("data", "unknown")).name
        return Artifact(root / "data" / data_key)

    @property
    def busy(self) -> bool:
        """Whether a process is running the job."""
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
        """Replace its numbers by a good copy of them. Its weights stay."""
        update_bytes(self.rounds, run.rounds)
        update_bytes(self.details, run.details)
        self.write_record(run.record)

    @property
    def replacement(self) -> "Artifact":
        """The folder in which the job is trained when it is forced to train again."""
        return Artifact(self.folder / "again")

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
    """Return the artifact that has the weights of the very training that the record is of."""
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
        is_a_jobs = KEY.fullmatch(path.name) and path.is_dir()
        if is_a_jobs and os.access(path, os.R_OK | os.X_OK):  # we may not enter a colleague's
            artifacts.append(Artifact(path))
    return artifacts
