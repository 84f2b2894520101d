"""Every stored copy of a job, finished or not: the user's own, and others' that are reused."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fedrepro.errors import Damaged, InputError, Missing
from fedrepro.files import copy_file, update_bytes
from fedrepro.store.cache import NEEDED, TRAINING, Artifact, artifacts_in
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.integrity import is_whole
from fedrepro.store.manifest import Manifest, has_sealed_runs, is_results_folder
from fedrepro.store.record import KEY, TrainingRecord
from fedrepro.store.sealed import EndedRun


@dataclass(frozen=True)
class Facts:
    """What tells apart the jobs of one signature. Of a damaged copy, only its key is known."""

    signature: str
    place: list[str] | None = None
    """Where its own code lay, if what that read is known."""
    reads: dict[str, str] = field(default_factory=dict)
    weights_file: str | None = None
    """The checksum of the pretrained weights, if they were a user's file."""
    weights: str | None = None
    """Their checksum, wherever they came from."""
    rounds: int | None = None
    flaw: str | None = None


@dataclass(frozen=True)
class Copy:
    key: str
    facts: Facts
    finished: bool
    source: str
    """It is empty if the copy is the user's own."""

    def checked_record(self) -> TrainingRecord:
        """Return the record of a finished copy, if all of that is whole. Raises Damaged."""
        raise NotImplementedError

    def read_run(self) -> EndedRun:
        raise NotImplementedError

    @property
    def reached(self) -> int:
        return self.facts.rounds or 0

    def has_checkpoint(self) -> bool:
        """Raises Damaged."""
        return False

    def copy_checkpoint(self, target: Path) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class CachedCopy(Copy):
    artifact: Artifact

    def checked_record(self) -> TrainingRecord:
        if damage := self.artifact.damage:
            raise Damaged(damage)
        return self.artifact.read_training_record()

    def read_run(self) -> EndedRun:
        return self.artifact.read_run()

    @property
    def reached(self) -> int:
        if self.finished:
            return super().reached
        position = self.artifact.position
        return position.saved_round if position else 0

    def has_checkpoint(self) -> bool:
        checkpoint = self.artifact.checkpoint
        if checkpoint.exists() and not is_whole(checkpoint):
            raise Damaged(checkpoint)
        return checkpoint.exists()

    def copy_checkpoint(self, target: Path) -> None:
        copy_file(self.artifact.checkpoint, target)


@dataclass(frozen=True)
class EndedCopy(Copy):
    """A run that has ended, in a results folder."""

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
    """The job that an unfinished run of a results folder is in, with its checkpoint."""

    folder: ResultsFolder
    run_key: str
    round: int

    @property
    def reached(self) -> int:
        return self.round

    def has_checkpoint(self) -> bool:
        return bool(self.read_checkpoint())

    def copy_checkpoint(self, target: Path) -> None:
        update_bytes(target, self.read_checkpoint())

    def read_checkpoint(self) -> bytes:
        run = self.folder.unfinished(self.run_key)
        return run.checkpoint if run else b""


class Copies:
    """Those of a signature are listed in the order in which their folders were added."""

    def __init__(self) -> None:
        self.by_signature: dict[str, list[Copy]] = defaultdict(list)
        self.lengths: set[int] = set()
        """Each number of rounds for which some run has a checkpoint."""
        self.manifests: list[Manifest] = []
        self.records: dict[str, TrainingRecord] = {}
        """Those that the results folders hold, by key."""

    def add_cache(self, cache: Path, source: str = "") -> None:
        kinds = TRAINING if source else (*TRAINING, "weights")
        for kind in kinds:
            for artifact in artifacts_in(cache / kind):
                facts = cached_facts(artifact)
                self.add(
                    CachedCopy(artifact.key, facts, artifact.record.exists(), source, artifact)
                )
                if facts.rounds and artifact.checkpoint.exists():
                    self.lengths.add(facts.rounds)

    def add_folder(self, folder: ResultsFolder, source: str = "") -> None:
        for key in folder.ended_keys:
            facts = Facts(signature=key)
            with suppress(Damaged):  # it is named if it is needed
                if record := folder.record(key):
                    facts = recorded_facts(record)
                    self.records.setdefault(key, record)
            self.add(EndedCopy(key, facts, True, source, folder))
        for key in folder.unfinished_keys:
            self.add_unfinished(folder, key, source)

    def add_unfinished(self, folder: ResultsFolder, key: str, source: str) -> None:
        """Only a built-in job's checkpoint is sealed, and such a job's key is its signature."""
        try:
            run = folder.unfinished(key)
        except Damaged:
            self.add(CheckpointCopy(key, Facts(key), False, source, folder, key, 0))
            return
        if run and run.checkpoint:
            job_key, reached = run.standing.job_key, run.standing.saved_round
            facts = Facts(job_key, rounds=run.standing.rounds)
            self.add(CheckpointCopy(job_key, facts, False, source, folder, key, reached))
            self.lengths.add(facts.rounds or 0)

    def add_reused(self, folder: Path) -> None:
        found = stores_in(folder, "reuse")
        for path in sorted(found, key=is_results_folder):  # a cache has the weights too
            if is_results_folder(path):
                self.manifests.append(Manifest.read(path))
                self.add_folder(ResultsFolder(path), source_of(path))
            else:
                self.add_cache(path, source_of(path))

    def add(self, copy: Copy) -> None:
        self.by_signature[copy.facts.signature].append(copy)


def recorded_facts(record: TrainingRecord) -> Facts:
    return Facts(
        record.signature,
        record.place,
        record.reads,
        record.weights_file,
        record.provenance.pretrained_checksum or record.weights_file,
        record.rounds,
        record.flaw,
    )


def cached_facts(artifact: Artifact) -> Facts:
    if record := artifact.training_record:
        return recorded_facts(record)
    job = artifact.frozen_job
    if not job:
        return Facts(artifact.key, weights=fetched_checksum(artifact))
    is_finished = artifact.record.exists()
    fetched = artifact
    weights_key = job.needs.get("weights", "").removeprefix("weights/")
    if KEY.fullmatch(weights_key):
        fetched = Artifact(artifact.folder.parents[1] / "weights" / weights_key)
    return Facts(
        job.signature,
        None if is_finished else job.place,  # what it read is lost with a damaged record
        artifact.files_read,
        job.weights_file,
        fetched_checksum(fetched) or job.weights_file,
        job.rounds,
    )


def fetched_checksum(weights: Artifact) -> str | None:
    with suppress(Damaged):
        return weights.read_record().sha256
    return None


def stores_in(folder: Path, purpose: str) -> list[Path]:
    """`folder` is a results folder, a cache, or a folder of either."""
    if not folder.is_dir():
        raise InputError(f"{purpose}: {folder} is not a folder.")
    found = list(stores([folder])) or list(stores(sorted(folder.glob("[!.]*"))))
    if not found:
        raise InputError(f"{purpose}: {folder} is no results folder or cache, and holds none.")
    return found


def stores(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if is_results_folder(path) or any(artifacts_in(path / kind) for kind in NEEDED):
            yield path
        elif has_sealed_runs(path):
            raise Missing(path / "manifest.json", "Running its configuration writes it again.")


def source_of(folder: Path) -> str:
    """Return enough of its path to know it by, as this goes into reports."""
    here, home = Path.cwd(), Path.home()
    start = home if folder.is_relative_to(home) and not here.is_relative_to(home) else here
    parts = [part for part in Path(os.path.relpath(folder, start)).parts if part != os.pardir]
    homes = [i + 2 for i, part in enumerate(parts) if part in ("home", "Users", home.parent.name)]
    parts = parts[max(homes, default=0) :]  # a home folder bears its owner's name
    return "/".join(parts[-3:]) or folder.resolve().name
