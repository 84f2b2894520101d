"""Starts and ends a fork server, for the driver."""

import atexit
import os
import sys
from pathlib import Path
from subprocess import PIPE, Popen

from fedrepro.jobs.gpus import wanted_device
from fedrepro.jobs.job import Job
from fedrepro.store.cache import TRAINING_KINDS

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
"""Snakemake sets these for a job, but libraries read them as they are imported."""


def can_be_forked(job: Job) -> bool:
    """Say whether a job trains on one core of a Linux machine.

    Neither threads nor a GPU can be set up before a fork, and only on Linux is one safe.
    """
    if job.kind not in TRAINING_KINDS or sys.platform != "linux":
        return False
    return job.threads == 1 and wanted_device(job.device) == "cpu"


class ForkServer:
    """The driver starts, checks and ends the server's process through this object."""

    def __init__(self, python: list[str], folder: Path) -> None:
        """Start a server. `folder` must be private, as whoever can enter it can have code run."""
        command = [*python, "-m", "fedrepro.runner.forking.server", str(folder)]
        self.process = Popen(command, stdin=PIPE, stdout=PIPE, env=os.environ | ONE_THREAD)
        self.proxy = [*python, "-m", "fedrepro.runner.forking.proxy", str(folder)]
        """A forked job's command starts with these words instead of `python`."""
        assert self.process.stdout
        with self.process.stdout as output:
            output.readline()  # the server prints a line once it listens
        atexit.register(self.close)

    def close(self) -> None:
        """End the server. Jobs that are running go on."""
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait()

    def takes(self, job: Job) -> bool:
        """Say whether this job can be forked, and the server is still there to do it."""
        return can_be_forked(job) and self.process.poll() is None
