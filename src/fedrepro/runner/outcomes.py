"""What became of the jobs that one start of Snakemake set out to run."""

import os
import re
import signal
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from fedrepro.files import write_json, write_text
from fedrepro.jobs.execution import at_work
from fedrepro.jobs.job import Job
from fedrepro.store.cache import CACHE, TRAINING, Artifact

OUTCOMES = "FEDREPRO_OUTCOMES"
"""The variable that names the file in which the driver leaves them for `fedrepro run`."""
CRASHES = {
    "Segmentation": signal.SIGSEGV,
    "Aborted": signal.SIGABRT,
    "Bus": signal.SIGBUS,
    "Illegal": signal.SIGILL,
    "Floating": signal.SIGFPE,
}
"""The word that faulthandler logs for each."""


def written(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def cause_of_death(log: str) -> str:
    if crash := re.search(rf"^Fatal Python error: ({'|'.join(CRASHES)})", log, re.M):
        line = re.search(r'File "(.*)", line (\d+)', log[crash.end() :])
        where = f", at {line[1]}, line {line[2]}" if line else ""
        return f"It crashed with {CRASHES[crash[1]].name}{where}."
    return "It was killed, perhaps for lack of memory or time."


@dataclass
class Outcomes:
    directory: str = ""
    """Where Snakemake worked. Other paths start from there."""
    report: str = ""
    """The results folder, if its report was to be made."""
    names: list[str] = field(default_factory=list)
    before: dict[str, int | None] = field(default_factory=dict)
    found_busy: list[str] = field(default_factory=list)
    """These jobs were in the hands of another command's processes."""
    refusals: list[str] = field(default_factory=list)
    """These are the reasons for which jobs could not be submitted."""

    def expect(self, jobs: list[Job]) -> None:
        self.names = [job.name for job in jobs]
        self.found_busy = [job.name for job in jobs if job.artifact.busy]
        files = [path for job in jobs for path in (job.artifact.log, job.workplace.checkpoint)]
        self.before = {str(path): written(path) for path in files}
        for job in jobs:
            job.artifact.failure.unlink(missing_ok=True)

    def hand_over(self) -> None:
        if path := os.getenv(OUTCOMES):
            write_json(Path(path), asdict(self))

    @cached_property
    def jobs(self) -> list[Job]:
        artifacts = (Artifact(CACHE / name) for name in self.names)
        return [Job.read(each) for each in artifacts if each.job.exists()]

    def rewritten(self, path: Path) -> bool:
        return written(path) not in (None, self.before.get(str(path)))

    def tried(self) -> list[Job]:
        return [job for job in self.jobs if self.rewritten(job.artifact.log)]

    def has_trained(self) -> bool:
        return any(job.kind in TRAINING for job in self.tried())

    def has_advanced(self) -> bool:
        """Say whether a job that is still unfinished has saved a new checkpoint."""
        unfinished = (job.workplace for job in self.jobs if not job.done)
        return any(self.rewritten(artifact.checkpoint) for artifact in unfinished)

    def has_freed_a_job(self) -> bool:
        """Say whether a job was held back only because a pack fails if any job in it does."""
        if self.refusals or not any(job.done and job.kind in TRAINING for job in self.tried()):
            return False  # starting over would change nothing
        tried = {job.name for job in self.tried()}
        unfinished = {job.name: job for job in self.jobs if not job.done}
        untried = (job for name, job in unfinished.items() if name not in tried)
        return any(unfinished.keys().isdisjoint(job.waits_for) for job in untried)

    def left_at_work(self) -> list[str]:
        """Name the processes of another command, which stopping this one does not end."""
        jobs = (job for job in self.jobs if job.name in self.found_busy)
        holders = ((job, at_work(job.artifact)) for job in jobs)
        return [f"{job.title} is still running, as {holder}." for job, holder in holders if holder]

    def mark_killed(self) -> None:
        """A job that was killed could not say so itself."""
        for artifact in (job.artifact for job in self.tried() if not job.done):
            if not (artifact.busy or artifact.failure.exists()):
                log = artifact.log.read_text("utf-8", "replace")
                write_text(artifact.failure, cause_of_death(log))

    def failures(self) -> list[str]:
        """One message for each distinct cause."""
        causes: dict[str, list[Job]] = {}
        for job in self.jobs:
            if job.artifact.failure.exists():
                causes.setdefault(job.artifact.failure.read_text("utf-8"), []).append(job)
        return [f"error: {reason}" for reason in self.refusals] + [
            f"error: {first.title}{f' (and {len(rest)} more)' if rest else ''}: {cause}"
            + (f"\n  The log is {first.artifact.log}" if first.artifact.log.exists() else "")
            for cause, (first, *rest) in causes.items()
        ]
