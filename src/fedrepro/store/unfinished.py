"""Reads an unfinished run from the cache, in the form in which a results folder keeps it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fedrepro.store.cache import Artifact, run_artifact
from fedrepro.store.integrity import UNREADABLE, is_whole
from fedrepro.store.record import Standing
from fedrepro.store.rounds import numbers_in, rows_of_csv
from fedrepro.store.sealed import UnfinishedRun

LARGEST_CHECKPOINT = 2_000_000
"""A checkpoint of this many bytes or more does not belong in version control."""


def cached_unfinished_run(cache: Path, key: str, with_checkpoint: bool) -> UnfinishedRun | None:
    """Return the run as far as it has got, or None if the cache knows nothing of it."""
    if not run_artifact(cache, key).folder.exists():
        return None
    job = current_job(cache, key)
    fields = {
        "key": key,
        "job_kind": job.kind,
        "job_key": job.key,
        "has_failed": job.failure.exists(),
    }
    checkpoint = b""
    training = job.under_way
    position = training.position
    if position:
        fields |= position.model_dump()
        if with_checkpoint:
            checkpoint = small_checkpoint(training)
    standing = Standing.model_validate(fields)
    return UnfinishedRun(standing, rounds_so_far(training), checkpoint)


def current_job(cache: Path, key: str) -> Artifact:
    """Return the run's own folder, or its warm-up's while it waits for that."""
    run = run_artifact(cache, key)
    needs = run.needs
    if "warmup" not in needs or "state" in needs or run.under_way.progress.exists():
        return run
    warmup = Artifact(cache / needs["warmup"])
    return run if warmup.record.exists() else warmup


def rounds_so_far(job: Artifact) -> bytes:
    """Return the job's rounds as CSV, or nothing if they are not whole. They are only drawn."""
    with suppress(*UNREADABLE):
        content = job.rounds_so_far.read_bytes()
        if content.endswith(b"\n") and all(map(numbers_in, rows_of_csv(content))):
            return content
    return b""


def small_checkpoint(job: Artifact) -> bytes:
    """Return the job's checkpoint, or nothing if that is large, damaged or missing."""
    for _ in range(2):  # a running job has none for an instant, as it saves the next
        with suppress(FileNotFoundError):
            if job.checkpoint.stat().st_size >= LARGEST_CHECKPOINT:
                break
            if is_whole(job.checkpoint):
                return job.checkpoint.read_bytes()
    return b""


def furthest(newer: UnfinishedRun | None, older: UnfinishedRun | None) -> UnfinishedRun | None:
    """Return the copy that has got further. Only the newer one knows if the run has failed."""
    if not (newer and older):
        return newer or older
    if newer.headway >= older.headway:
        return newer
    standing = older.standing.model_copy(update={"has_failed": newer.standing.has_failed})
    return replace(older, standing=standing)
