"""Finds out what became of the jobs that one start of Snakemake set out to run."""

import os
import re
import signal
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from fedrepro.files import write_json, write_text
from fedrepro.jobs.job import Job
from fedrepro.jobs.performing import lock_holder
from fedrepro.store.cache import CACHE, TRAINING_KINDS, Artifact

OUTCOMES_VARIABLE = "FEDREPRO_OUTCOMES"
"""This variable names the file in which the driver leaves the outcomes for `fedrepro run`."""
CRASH_SIGNALS = {
    "Segmentation": signal.SIGSEGV,
    "Aborted": signal.SIGABRT,
    "Bus": signal.SIGBUS,
    "Illegal": signal.SIGILL,
    "Floating": signal.SIGFPE,
}
"""Each signal of a crash is known by the first word that faulthandler logs for it."""
CRASH = re.compile(rf"^Fatal Python error: (?P<word>{'|'.join(CRASH_SIGNALS)})", re.MULTILINE)
STACK_FRAME = re.compile(r'File "(?P<file>.*)", line (?P<line>\d+)')


def outcomes_file() -> Path | None:
    """Return the file for the outcomes, if it was `fedrepro run` that started this Snakemake."""
    path = os.getenv(OUTCOMES_VARIABLE)
    return Path(path) if path else None


def time_written(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def cause_of_death(log: str) -> str:
    """Say why a job ended that gave no reason itself, as far as its log shows."""
    crash = CRASH.search(log)
    if not crash:
        return "It was killed, perhaps for lack of memory or time."
    signal_name = CRASH_SIGNALS[crash["word"]].name
    frame = STACK_FRAME.search(log, crash.end())
    if not frame:
        return f"It crashed with {signal_name}."
    return f"It crashed with {signal_name}, at {frame['file']}, line {frame['line']}."


def failure_message(cause: str, jobs: list[Job]) -> str:
    """Return one message for all the jobs that failed for this cause."""
    first, *others = jobs
    title = first.title
    if others:
        title += f" (and {len(others)} more)"
    message = f"error: {title}: {cause}"
    if first.artifact.log.exists():
        message += f"\n  The log is {first.artifact.log}"
    return message


@dataclass
class Outcomes:
    """The driver notes here how its jobs stood at first, and `fedrepro run` sees what changed."""

    directory: str = ""
    """Snakemake worked in this folder, and the other paths start from it."""
    results_folder: str = ""
    is_folder_prepared: bool = False
    """The results folder is prepared once its manifest lists this command's runs."""
    is_report_requested: bool = False
    job_names: list[str] = field(default_factory=list)
    times_before: dict[str, int | None] = field(default_factory=dict)
    """Each log and checkpoint had last been written at this time when the jobs started."""
    busy_before: list[str] = field(default_factory=list)
    """These jobs were in the hands of another command's processes."""
    refusals: list[str] = field(default_factory=list)
    """Some jobs could not be submitted, for these reasons."""

    # In the driver.

    def expect(self, jobs: list[Job]) -> None:
        """Note how these jobs stand before they run, and forget their earlier failures."""
        self.job_names = [job.name for job in jobs]
        self.busy_before = [job.name for job in jobs if job.artifact.busy]
        for job in jobs:
            for path in (job.artifact.log, job.working_artifact.checkpoint):
                self.times_before[str(path)] = time_written(path)
            job.artifact.failure.unlink(missing_ok=True)

    def hand_over(self) -> None:
        """Write the outcomes where `fedrepro run` will read them."""
        path = outcomes_file()
        if path:
            write_json(path, asdict(self))

    # In `fedrepro run`, once Snakemake has ended.

    @cached_property
    def jobs(self) -> list[Job]:
        artifacts = [Artifact(CACHE / name) for name in self.job_names]
        return [Job.read(artifact) for artifact in artifacts if artifact.job.exists()]

    def was_written(self, path: Path) -> bool:
        """Say whether a file has been written since the jobs started."""
        written_at = time_written(path)
        return written_at is not None and written_at != self.times_before.get(str(path))

    def tried_jobs(self) -> list[Job]:
        return [job for job in self.jobs if self.was_written(job.artifact.log)]

    def unfinished_jobs(self) -> list[Job]:
        return [job for job in self.jobs if not job.done]

    def has_trained(self) -> bool:
        return any(job.kind in TRAINING_KINDS for job in self.tried_jobs())

    def has_advanced(self) -> bool:
        """Say whether a job that is still unfinished has saved a new checkpoint."""
        return any(
            self.was_written(job.working_artifact.checkpoint) for job in self.unfinished_jobs()
        )

    def has_freed_a_job(self) -> bool:
        """Say whether a job was held back only because a pack fails if any job in it does."""
        tried = self.tried_jobs()
        has_finished_training = any(job.done and job.kind in TRAINING_KINDS for job in tried)
        if self.refusals or not has_finished_training:
            return False  # starting over would change nothing
        unfinished = self.unfinished_jobs()
        unfinished_names = {job.name for job in unfinished}
        tried_names = {job.name for job in tried}
        untried = [job for job in unfinished if job.name not in tried_names]
        return any(unfinished_names.isdisjoint(job.waits_for) for job in untried)

    def left_at_work(self) -> list[str]:
        """Name the processes of another command, which stopping this one does not end."""
        lines = []
        for job in self.jobs:
            if job.name not in self.busy_before:
                continue
            holder = lock_holder(job.artifact)
            if holder:
                lines.append(f"{job.title} is still running, as {holder}.")
        return lines

    def mark_killed(self) -> None:
        """Write the cause of failure for each job that was killed, and could not do so itself."""
        for job in self.tried_jobs():
            artifact = job.artifact
            if not (job.done or artifact.busy or artifact.failure.exists()):
                log = artifact.log.read_text("utf-8", "replace")
                write_text(artifact.failure, cause_of_death(log))

    def failures(self) -> list[str]:
        """Return one message for each distinct cause of failure."""
        jobs_by_cause: dict[str, list[Job]] = defaultdict(list)
        for job in self.jobs:
            if job.artifact.failure.exists():
                cause = job.artifact.failure.read_text("utf-8")
                jobs_by_cause[cause].append(job)
        messages = [f"error: {reason}" for reason in self.refusals]
        messages += [failure_message(cause, jobs) for cause, jobs in jobs_by_cause.items()]
        return messages
