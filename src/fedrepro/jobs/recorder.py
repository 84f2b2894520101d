"""Records what users' code reads as it runs, as a compiler records the headers of a file.

`events.py` reports all that Python does, `observer.py` picks out what own code has caused, and
`read_log.py` keeps the list.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.jobs import events
from fedrepro.jobs.job import Job
from fedrepro.jobs.observer import Observer
from fedrepro.jobs.read_log import ReadLog
from fedrepro.jobs.reads import OwnCode
from fedrepro.plugins import loading


class Recorder:
    """A recorder finds out what one job's own code reads. A job without any is not observed."""

    def __init__(self, job: Job) -> None:
        self.log = ReadLog()
        self.observer: Observer | None = None
        if job.runs_own_code:
            code = OwnCode(job)
            for name in code.read_on_import():
                self.log.note_look(name)
            self.observer = Observer(code, self.log)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Within the block, load users' files afresh and record what they read."""
        loading.forget()
        if self.observer is None:
            yield
            return
        with self.observer.observing():
            yield

    def inherit(self, reads: dict[str, str]) -> None:
        """Take over the reads of the state that the job goes on from."""
        self.log.inherit(reads)

    def checked_reads(self) -> dict[str, str]:
        """Return the digest of all that was read so far, or raise if no key could stand for it."""
        if self.observer and self.observer.refusal:
            raise self.observer.refusal
        if self.log.mixed:
            names = ", ".join(sorted(self.log.mixed))
            raise InputError(
                f"{names} changed while this job was using it. Run the same command again."
            )
        return dict(sorted(self.log.digests.items()))


def depends_on(*paths: str | os.PathLike[str]) -> None:
    """Declare the files and folders that your code has read where fedrepro cannot see it."""
    for path in paths:
        if not Path(path).exists():
            raise FileNotFoundError(f"depends_on names {path}, which is not in {Path.cwd()}")
    events.declare([Path(path) for path in paths])
