"""Carries out a job: takes its lock, does its work, writes its record, and reports any failure."""

import faulthandler
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedrepro.errors import InputError
from fedrepro.files import is_disk_full, locked, write_text
from fedrepro.hangup import outlive_the_terminal
from fedrepro.jobs.job import Job
from fedrepro.plugins.loading import describe_users_error
from fedrepro.process import Process
from fedrepro.store.cache import TRAINING_KINDS, Artifact
from fedrepro.store.integrity import is_whole
from fedrepro.store.record import Record, TrainingRecord

JobFunction = Callable[[Job], dict[str, Any]]
"""A job function fills a job's folder, and returns the fields that it adds to the job's record."""


class Stopped(BaseException):
    """A job was asked to stop, and has saved what it had."""


def say(job: Job, message: str) -> None:
    """Print a message about a job to the terminal, and to the job's log if it has one."""
    print(f"{job.title}: {message}\n", end="", flush=True)  # one write, as jobs share the terminal
    if job.artifact.log.exists():
        with job.artifact.log.open("a") as log:
            print(time.strftime("%F %T"), message, file=log)


def lock_holder(artifact: Artifact) -> str | None:
    """Name the process that is making this artifact, if there is one."""
    if not artifact.busy:
        return None
    return str(Process.read(artifact.holder) or "another process")


def waiting_message(holder: str) -> str:
    """Return the message for a job that has to wait for the holder of its lock."""
    return f"waits for {holder}, which another command started on the same work."


@contextmanager
def holding_lock(job: Job) -> Iterator[None]:
    """Lock the job's folder for the block, as the job of a killed driver may still be running."""
    artifact = job.artifact
    holder = lock_holder(artifact)
    if holder:
        say(job, waiting_message(holder))
    with locked(artifact.lock):
        Process.this_one().write(artifact.holder)
        try:
            yield
        finally:
            artifact.holder.unlink(missing_ok=True)


def perform(job: Job, work: JobFunction) -> None:
    """Do a job's work and store its result, unless that has been done."""
    with holding_lock(job):
        job.artifact.take_replacement()  # an earlier try may have been killed just before it did so
        if not job.done:
            make_result(job, work)
    job.restrict_permissions()


def make_result(job: Job, work: JobFunction) -> None:
    job.check_code()
    artifact = job.working_artifact
    clear_earlier_try(job, artifact)
    started = time.monotonic()
    fields = work(job)
    fields = {"seconds": time.monotonic() - started} | fields
    record_class = TrainingRecord if job.kind in TRAINING_KINDS else Record
    artifact.write_record(record_class(**dict(job.identity), **fields))
    job.artifact.take_replacement()
    delete_working_files(job)


def clear_earlier_try(job: Job, artifact: Artifact) -> None:
    """Delete what a killed or failed try, or a damaged result, has left in the job's way."""
    for scratch_file in artifact.folder.glob(".[0-9]*"):
        scratch_file.unlink()
    job.artifact.failure.unlink(missing_ok=True)
    has_damaged_result = artifact.record.exists() and not is_whole(artifact.checkpoint)
    if has_damaged_result:
        artifact.checkpoint.unlink(missing_ok=True)
    artifact.record.unlink(missing_ok=True)


def delete_working_files(job: Job) -> None:
    """Delete the files that a job needed only until it had finished."""
    artifact = job.artifact
    files = [artifact.progress, artifact.rounds_so_far, artifact.rounds_before]
    files += artifact.folder.glob("checkpoint.*.pt")
    for file in files:
        file.unlink(missing_ok=True)
    # A warm-up's last state is its result, and so always stays.
    if job.kind == "run" and artifact.checkpoint.exists():
        delete_last_state_unless_useful(job)
    artifact.replacement.delete()


def delete_last_state_unless_useful(job: Job) -> None:
    """Delete a run's last state, unless a longer run can go on from it and it is worth its size."""
    artifact = job.artifact
    record = artifact.read_training_record()
    if job.extendable and not record.diverged_round:
        megabytes = artifact.checkpoint.stat().st_size / 1e6
        if job.keeps_last_state(megabytes, record.seconds):
            return
        say(job, f"its last state of {megabytes:,.0f} MB is not kept: see `last_state_mb`")
    artifact.checkpoint.unlink(missing_ok=True)
    artifact.reads.unlink(missing_ok=True)


@dataclass(frozen=True)
class StepArguments:
    """A rule gives its step the job's folder, and may add Snakemake's marker and then its log."""

    folder: Path
    marker: Path | None = None
    log: Path | None = None


def run_step(step: Callable[[Job], None]) -> None:
    """Run a step on the job that the command line names. A failure ends as one message."""
    outlive_the_terminal()
    arguments = StepArguments(*map(Path, sys.argv[1:]))
    try:
        job = Job.read(Artifact(arguments.folder))
    except InputError as error:
        sys.exit(f"error: {error} Run the same command again.")
    try:
        if arguments.log:
            start_log(job, link=arguments.log)
        step(job)
        if arguments.marker:
            arguments.marker.touch()
    except Stopped:
        say(job, "stopped. The same command carries on from its last checkpoint.")
        sys.exit(1)
    except (Exception, SystemExit) as error:
        report_failure(job, error)
        sys.exit(1)


def start_log(job: Job, link: Path) -> None:
    """Send errors to a log that stays with the job, and make Snakemake's log a link to it."""
    artifact = job.artifact
    is_another_trys_log = job.done or artifact.busy
    if not is_another_trys_log:
        artifact.log.write_text("")
    with artifact.log.open("a") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.relpath(artifact.log.absolute(), link.parent.resolve()))
    faulthandler.enable()


def report_failure(job: Job, error: BaseException) -> None:
    """Print and store the cause of a failure, as far as the disk allows."""
    cause = cause_of(error, job)
    with suppress(OSError):
        say(job, f"error: {cause}")
    with suppress(OSError):
        if not isinstance(error, InputError):
            traceback.print_exception(error)
        write_text(job.artifact.failure, cause)


def cause_of(error: BaseException, job: Job) -> str:
    """Explain to the user why a job has failed."""
    if isinstance(error, InputError):
        return str(error)
    if is_disk_full(error):
        return (
            f"The disk is full ({error}). The last good checkpoint is kept: "
            "free some space and run the same command again."
        )
    return describe_users_error(error, job.users_files) or f"{type(error).__name__}: {error}"
