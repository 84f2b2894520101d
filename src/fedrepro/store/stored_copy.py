"""A copy is one stored result or checkpoint of a job, in a cache or in a results folder."""

from dataclasses import dataclass, field
from pathlib import Path

from fedrepro.errors import Damaged
from fedrepro.files import copy_file, update_bytes
from fedrepro.store.cache import Artifact
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.integrity import is_whole
from fedrepro.store.record import TrainingRecord
from fedrepro.store.sealed import EndedRun


@dataclass(frozen=True)
class Origin:
    """An origin says what a copy was made from, which tells apart the copies of one signature.

    Of a damaged copy only the key is known, and that stands for its signature.
    """

    signature: str
    code_paths: list[str] | None = None
    """The user's code lay at these paths. They are None unless it is known what that code read."""
    reads: dict[str, str] = field(default_factory=dict)
    """Each file that the user's code read has its digest here."""
    weights_file: str | None = None
    """If the pretrained weights were a user's file, its checksum is kept here."""
    weights: str | None = None
    """The pretrained weights have this checksum, wherever they came from."""
    rounds: int | None = None
    """The job was to train so many rounds."""
    flaw: str | None = None
    """A flaw is a correction that the copy lacks, and that its key cannot show."""


@dataclass(frozen=True)
class Copy:
    """This is the base of the three kinds of copy. Each reads only what it can hold."""

    key: str
    origin: Origin
    finished: bool
    source: str
    """The source is the folder that the copy is reused from, or empty if it is the user's own."""

    @property
    def is_reused(self) -> bool:
        return bool(self.source)

    @property
    def is_in_own_cache(self) -> bool:
        return False

    @property
    def saved_round(self) -> int:
        """The copy's checkpoint, if it has one, was saved at this round."""
        return self.origin.rounds or 0

    def checked_record(self) -> TrainingRecord:
        """Return the record of a finished copy. Raise Damaged unless all of the copy is whole."""
        raise NotImplementedError

    def read_run(self) -> EndedRun:
        """Return the numbers of a finished run, or raise Damaged."""
        raise NotImplementedError

    def has_checkpoint(self) -> bool:
        """Return whether the copy has a checkpoint. Raise Damaged if that is not whole."""
        return False

    def copy_checkpoint(self, target: Path) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class CachedCopy(Copy):
    """This copy is a job's folder in a cache, whether the job has finished or not."""

    artifact: Artifact

    @property
    def is_in_own_cache(self) -> bool:
        return not self.is_reused

    @property
    def saved_round(self) -> int:
        if self.finished:
            return super().saved_round
        position = self.artifact.position
        return position.saved_round if position else 0

    def checked_record(self) -> TrainingRecord:
        damaged_file = self.artifact.damage
        if damaged_file:
            raise Damaged(damaged_file)
        return self.artifact.read_training_record()

    def read_run(self) -> EndedRun:
        return self.artifact.read_run()

    def has_checkpoint(self) -> bool:
        checkpoint = self.artifact.checkpoint
        if checkpoint.exists() and not is_whole(checkpoint):
            raise Damaged(checkpoint)
        return checkpoint.exists()

    def copy_checkpoint(self, target: Path) -> None:
        copy_file(self.artifact.checkpoint, target)


@dataclass(frozen=True)
class EndedCopy(Copy):
    """This copy is a run that has ended, in a results folder. It has no weights or checkpoint."""

    folder: ResultsFolder

    def checked_record(self) -> TrainingRecord:
        record = self.folder.record(self.key)
        if not record:
            raise Damaged(self.folder.file_of(self.key))
        return record

    def read_run(self) -> EndedRun:
        run = self.folder.ended(self.key)
        if not run:
            raise Damaged(self.folder.file_of(self.key))
        return run


@dataclass(frozen=True)
class CheckpointCopy(Copy):
    """This copy is the checkpoint of an unfinished run, in a results folder.

    Its `key` is that of the job that the run is in, which may be the run's warm-up.
    """

    folder: ResultsFolder
    run_key: str
    round: int

    @property
    def saved_round(self) -> int:
        return self.round

    def has_checkpoint(self) -> bool:
        return bool(self.read_checkpoint())

    def copy_checkpoint(self, target: Path) -> None:
        update_bytes(target, self.read_checkpoint())

    def read_checkpoint(self) -> bytes:
        run = self.folder.unfinished(self.run_key)
        return run.checkpoint if run else b""
