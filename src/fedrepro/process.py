"""A process, as it notes itself in a file, for others that find it at work."""

import os
import socket
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import psutil

from fedrepro.files import optional, write_json


@dataclass(frozen=True)
class Process:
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
        values = optional(note)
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
        """Only a process on this machine can be known to be dead. Its id may have been reused."""
        if not self.is_on_this_machine:
            return False
        try:
            process = psutil.Process(self.pid)
            is_reused = abs(process.create_time() - self.started) > 5
            return bool(is_reused or process.status() == psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return True
