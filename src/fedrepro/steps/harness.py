"""What every cached step does around its own work."""

import errno
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fedrepro.errors import InputError
from fedrepro.files import write_json, write_text
from fedrepro.plan.job import Job
from fedrepro.plan.registry import users_fault
from fedrepro.store import FORMAT, Artifact

Work = Callable[[Job], dict[str, Any]]
"""Fills the job's folder, and returns facts for its record."""


def say(job: Job, news: str) -> None:
    """To the terminal, and to the log if the job has one."""
    print(f"{job.title}: {news}", flush=True)
    if job.artifact.log.exists():
        with job.artifact.log.open("a") as log:
            print(time.strftime("%F %T"), news, file=log)


def perform(job: Job, work: Work) -> None:
    artifact = job.artifact
    with artifact.held():
        if not artifact.complete:
            job.check_code()
            for scratch in artifact.folder.glob(".[0-9]*"):  # left by a job that was killed
                scratch.unlink()
            artifact.failure.unlink(missing_ok=True)
            artifact.record.unlink(missing_ok=True)
            started = time.monotonic()
            facts = work(job)
            identity = {"format": FORMAT, "key": job.key, "kind": job.kind}
            basics = {"settings": job.settings, "seconds": time.monotonic() - started}
            write_json(artifact.record, identity | basics | facts)
        artifact.progress.unlink(missing_ok=True)
        for state in artifact.folder.glob("checkpoint*"):
            if job.kind == "run" or state != artifact.checkpoint:  # a warm-up's is its result
                state.unlink()
    artifact.marker.touch()


def cause_of(error: Exception, job: Job) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"The disk is full ({error.strerror}). The last good checkpoint is kept: "
            "free some space and run the same command again."
        )
    return users_fault(error, job.users_files) or f"{type(error).__name__}: {error}"


@contextmanager
def commanded() -> Iterator[Job]:
    """The job whose folder the command line names. A failure ends as one message."""
    job = Job.read(Artifact(Path(sys.argv[1])))
    try:
        yield job
    except Exception as error:
        cause = cause_of(error, job)
        with suppress(OSError):
            say(job, f"error: {cause}")
        with suppress(OSError):
            if not isinstance(error, InputError):
                traceback.print_exc()
            write_text(job.artifact.failure, cause)
        sys.exit(1)
