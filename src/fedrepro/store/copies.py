"""Finds every stored copy of a job, finished or not: the user's own, and others' that are reused.

A store is a cache or a results folder.
"""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from fedrepro.errors import Damaged, InputError, Missing
from fedrepro.privacy import HIDDEN_PATH
from fedrepro.store.cache import RESULT_FILES, RESULTS, TRAINING_KINDS, Artifact, artifacts_in
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.manifest import RUN_IT_AGAIN, Manifest, has_sealed_runs, is_results_folder
from fedrepro.store.record import KEY, MANIFEST, FrozenJob, TrainingRecord
from fedrepro.store.stored_copy import CachedCopy, CheckpointCopy, Copy, EndedCopy, Origin


class CopyIndex:
    """The index lists the copies in some stores by signature.

    A store's `source` is its name in reports, and is empty if the store is the user's own.
    """

    def __init__(self) -> None:
        self.by_signature: dict[str, list[Copy]] = defaultdict(list)
        self.checkpointed_lengths: set[int] = set()
        """These are the lengths, in rounds, of the jobs that have a checkpoint."""
        self.reused_manifests: list[Manifest] = []
        self.records: dict[str, TrainingRecord] = {}
        """The results folders hold these records, which are listed by key."""

    def with_signature(self, signature: str) -> list[Copy]:
        """Return the copies with this signature, in the order in which their stores were added."""
        return self.by_signature.get(signature, [])

    def add_reused(self, folder: Path) -> None:
        """Add the stores in a folder to reuse. Caches come first, as they have weights."""
        for store in sorted(stores_in(folder, "reuse"), key=is_results_folder):
            if is_results_folder(store):
                self.reused_manifests.append(Manifest.read(store))
                self.add_folder(ResultsFolder(store), source_of(store))
            else:
                self.add_cache(store, source_of(store))

    def add_cache(self, cache: Path, source: str = "") -> None:
        """Add a cache's training jobs and, if it is the user's own, its pretrained weights."""
        kinds = TRAINING_KINDS if source else (*TRAINING_KINDS, "weights")
        for kind in kinds:
            for artifact in artifacts_in(cache / kind):
                origin = origin_of_artifact(artifact)
                is_finished = artifact.record.exists()
                self.add(CachedCopy(artifact.key, origin, is_finished, source, artifact))
                if origin.rounds and artifact.checkpoint.exists():
                    self.checkpointed_lengths.add(origin.rounds)

    def add_folder(self, folder: ResultsFolder, source: str = "") -> None:
        """Add a results folder's runs. A damaged one is added too, and is named if it is needed."""
        for key in folder.ended_keys:
            self.add_ended(folder, key, source)
        for key in folder.unfinished_keys:
            self.add_unfinished(folder, key, source)

    def add_ended(self, folder: ResultsFolder, key: str, source: str) -> None:
        origin = Origin(signature=key)
        with suppress(Damaged):
            record = folder.record(key)
            if record:
                origin = origin_of_record(record)
                self.records.setdefault(key, record)
        self.add(EndedCopy(key, origin, finished=True, source=source, folder=folder))

    def add_unfinished(self, folder: ResultsFolder, run_key: str, source: str) -> None:
        """Add the run's checkpoint, if the folder has one.

        Only a built-in job's checkpoint is sealed, and such a job's key is its signature.
        """
        try:
            run = folder.unfinished(run_key)
        except Damaged:
            origin = Origin(signature=run_key)
            saved_round = 0
        else:
            if not (run and run.checkpoint):
                return
            origin = Origin(signature=run.standing.job_key, rounds=run.standing.rounds)
            saved_round = run.standing.saved_round
            self.checkpointed_lengths.add(origin.rounds or 0)
        copy = CheckpointCopy(
            key=origin.signature,
            origin=origin,
            finished=False,
            source=source,
            folder=folder,
            run_key=run_key,
            round=saved_round,
        )
        self.add(copy)

    def add(self, copy: Copy) -> None:
        self.by_signature[copy.origin.signature].append(copy)


# What a copy was made from.


def origin_of_record(record: TrainingRecord) -> Origin:
    return Origin(
        signature=record.signature,
        code_paths=record.place,
        reads=record.reads,
        weights_file=record.weights_file,
        weights=record.provenance.pretrained_checksum or record.weights_file,
        rounds=record.rounds,
        flaw=record.flaw,
    )


def origin_of_artifact(artifact: Artifact) -> Origin:
    """Read the origin from the job's record, or else from its frozen job, or else from its key."""
    record = artifact.training_record
    if record:
        return origin_of_record(record)
    job = artifact.frozen_job
    if not job:
        return Origin(signature=artifact.key, weights=fetched_checksum(artifact))
    # What a finished job's code read is lost with its record.
    code_paths = None if artifact.record.exists() else job.place
    return Origin(
        signature=job.signature,
        code_paths=code_paths,
        reads=artifact.files_read,
        weights_file=job.weights_file,
        weights=fetched_checksum(weights_artifact(artifact, job)) or job.weights_file,
        rounds=job.rounds,
    )


def weights_artifact(artifact: Artifact, job: FrozenJob) -> Artifact:
    """Return the folder of the job's pretrained weights, or the job's own if it names none."""
    key = job.needs.get("weights", "").removeprefix("weights/")
    if not KEY.fullmatch(key):
        return artifact
    return Artifact(artifact.folder.parents[1] / "weights" / key)


def fetched_checksum(weights: Artifact) -> str | None:
    """Return the checksum of the pretrained weights that a job fetched, if it has done so."""
    with suppress(Damaged):
        return weights.read_record().sha256
    return None


# Where the stores are.


def stores_in(folder: Path, purpose: str) -> list[Path]:
    """Return the folder if it is a store, or else the stores in it. `purpose` begins any error."""
    if not folder.is_dir():
        raise InputError(f"{purpose}: {folder} is not a folder.")
    if is_store(folder):
        return [folder]
    stores = [path for path in sorted(folder.glob("[!.]*")) if is_store(path)]
    if not stores:
        raise InputError(f"{purpose}: {folder} is no results folder or cache, and holds none.")
    return stores


def is_store(path: Path) -> bool:
    """Return whether this is a store. Raise Missing for a results folder without its manifest."""
    if is_results_folder(path) or any(artifacts_in(path / kind) for kind in RESULT_FILES):
        return True
    if has_sealed_runs(path):
        raise Missing(path / MANIFEST, RUN_IT_AGAIN)
    return False


def source_of(folder: Path) -> str:
    """Return just enough of a store's path to know it by, as this goes into reports."""
    start = Path.cwd()
    home = Path.home()
    if folder.is_relative_to(home) and not start.is_relative_to(home):
        start = home
    relative = Path(os.path.relpath(folder, start))
    parts = [part for part in relative.parts if part != os.pardir]
    last_parts = below_any_home(parts)[-3:]
    return "/".join(last_parts) or folder.resolve().name


def public_source(source: str) -> str:
    """Name a reused folder from `results/` on, as any folder above that may bear a user's name."""
    if not source:
        return source
    parts = Path(source).parts
    if RESULTS.name not in parts:
        return HIDDEN_PATH
    return "/".join(parts[parts.index(RESULTS.name) :])


def is_same_store(source: str, store: str | Path) -> bool:
    """Return whether a source names this store. How it begins depends on where it was written."""
    return bool(source) and Path(source).parts[-2:] == Path(store).parts[-2:]


def below_any_home(parts: list[str]) -> list[str]:
    """Return the parts of a path that follow its last home folder, which bears its owner's name."""
    parents_of_homes = ("home", "Users", Path.home().parent.name)
    start = 0
    for position, part in enumerate(parts):
        if part in parents_of_homes:
            start = position + 2
    return parts[start:]
