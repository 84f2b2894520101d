"""A process notes itself in a file, so that others can tell whether it is still at work."""

import os
import socket
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import psutil

from fedrepro.files import read_optional_json, write_json


@dataclass(frozen=True)
class Process:
    """A process is known by its host, its id and the time at which it started."""

    host: str
    pid: int
    started: float
    slurm_job: str | None = None

    @classmethod
    def this_one(cls) -> Self:
        started = psutil.Process().create_time()
        return cls(socket.gethostname(), os.getpid(), started, os.getenv("SLURM_JOB_ID"))

    @classmethod
    def read(cls, note: Path) -> Self | None:
        """Return the process that a file notes, or None if the file is missing or damaged."""
        values = read_optional_json(note)
        return cls(**values) if values else None

    def write(self, note: Path) -> None:
        write_json(note, asdict(self))

    def __str__(self) -> str:
        job = f" (Slurm job {self.slurm_job})" if self.slurm_job else ""
        return f"process {self.pid} on {self.host}{job}"

    @property
    def is_on_this_machine(self) -> bool:
        return self.host == socket.gethostname()

    @property
    def is_dead(self) -> bool:
        """Only a process on this machine can be known to be dead."""
        if not self.is_on_this_machine:
            return False
        try:
            process = psutil.Process(self.pid)
            id_is_reused = abs(process.create_time() - self.started) > 5
            return bool(id_is_reused or process.status() == psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return True
