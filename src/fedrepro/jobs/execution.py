"""Carrying out a job: the lock, the record and the tidying around a step's own work."""

import faulthandler
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fedrepro.errors import InputError
from fedrepro.files import is_disk_full, locked, write_text
from fedrepro.hangup import outlive_the_terminal
from fedrepro.jobs.job import Job
from fedrepro.plugins.loading import users_fault
from fedrepro.process import Process
from fedrepro.store.cache import TRAINING, Artifact
from fedrepro.store.integrity import is_whole
from fedrepro.store.record import Record, TrainingRecord

Work = Callable[[Job], dict[str, Any]]
"""Fills the job's folder, and returns facts for its record."""


class Stopped(BaseException):
    """A job was asked to stop, and has saved what it had."""


def say(job: Job, news: str) -> None:
    """To the terminal, and to the log if the job has one."""
    print(f"{job.title}: {news}\n", end="", flush=True)  # one write, as jobs share the terminal
    if job.artifact.log.exists():
        with job.artifact.log.open("a") as log:
            print(time.strftime("%F %T"), news, file=log)


def at_work(artifact: Artifact) -> str | None:
    """Name the process that is making this artifact, if there is one."""
    if not artifact.busy:
        return None
    return str(Process.read(artifact.holder) or "another process")


def waiting_news(holder: str) -> str:
    return f"waits for {holder}, which another command started on the same work."


@contextmanager
def held(job: Job) -> Iterator[None]:
    """Have the job's folder to oneself. A job outlives a driver that is killed."""
    artifact = job.artifact
    if holder := at_work(artifact):
        say(job, waiting_news(holder))
    with locked(artifact.lock):
        Process.this_one().write(artifact.holder)
        try:
            yield
        finally:
            artifact.holder.unlink(missing_ok=True)


def perform(job: Job, work: Work) -> None:
    artifact = job.artifact
    with held(job):
        artifact.take_replacement()
        if not job.done:
            job.check_code()
            tidy_before(job, workplace := job.workplace)
            started = time.monotonic()
            facts = work(job)
            facts = {"seconds": time.monotonic() - started} | facts
            model = TrainingRecord if job.kind in TRAINING else Record
            workplace.write_record(model(**dict(job.identity), **facts))
            artifact.take_replacement()
            tidy_after(job)
    job.close()


def tidy_before(job: Job, workplace: Artifact) -> None:
    for scratch in workplace.folder.glob(".[0-9]*"):  # left by a job that was killed
        scratch.unlink()
    job.artifact.failure.unlink(missing_ok=True)
    if workplace.record.exists() and not is_whole(workplace.checkpoint):  # a damaged result's
        workplace.checkpoint.unlink(missing_ok=True)
    workplace.record.unlink(missing_ok=True)


def tidy_after(job: Job) -> None:
    """A warm-up's last state is its result. A run keeps one only if it can be of use."""
    artifact = job.artifact
    spent = [artifact.progress, artifact.rounds_so_far, artifact.rounds_before]
    spent += artifact.folder.glob("checkpoint.*.pt")
    if job.kind == "run" and artifact.checkpoint.exists():
        record = artifact.read_training_record()
        megabytes = artifact.checkpoint.stat().st_size / 1e6
        is_of_use = job.extendable and not record.diverged_round
        if not (is_of_use and job.keeps_last_state(megabytes, record.seconds)):
            spent += [artifact.checkpoint, artifact.reads]
            if is_of_use:
                say(job, f"its last state of {megabytes:,.0f} MB is not kept: see `last_state_mb`")
    for path in spent:
        path.unlink(missing_ok=True)
    artifact.replacement.delete()


def cause_of(error: BaseException, job: Job) -> str:
    if isinstance(error, InputError):
        return str(error)
    if is_disk_full(error):
        return (
            f"The disk is full ({error}). The last good checkpoint is kept: "
            "free some space and run the same command again."
        )
    return users_fault(error, job.users_files) or f"{type(error).__name__}: {error}"


def start_log(job: Job, link: Path) -> None:
    """The log stays with the job, under its key. Snakemake's own log file links to it."""
    artifact = job.artifact
    if not (job.done or artifact.busy):  # or the log is that of another try, which did the work
        artifact.log.write_text("")
    with artifact.log.open("a") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.relpath(artifact.log.absolute(), link.parent.resolve()))
    faulthandler.enable()


def run_step(step: Callable[[Job], None]) -> None:
    """Takes the job's folder, then any marker and log. A failure ends as one message."""
    outlive_the_terminal()
    folder, *files = map(Path, sys.argv[1:])
    try:
        job = Job.read(Artifact(folder))
    except InputError as error:
        sys.exit(f"error: {error} Run the same command again.")
    try:
        for log in files[1:]:
            start_log(job, log)
        step(job)
        for marker in files[:1]:
            marker.touch()
    except Stopped:
        sys.exit(1)
    except (Exception, SystemExit) as error:
        cause = cause_of(error, job)
        with suppress(OSError):
            say(job, f"error: {cause}")
        with suppress(OSError):
            if not isinstance(error, InputError):
                traceback.print_exc()
            write_text(job.artifact.failure, cause)
        sys.exit(1)
