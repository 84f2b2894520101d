"""What became of the jobs that one start of the driver set out to run."""

from pathlib import Path

from fedrepro.files import write_text
from fedrepro.jobs.job import Job
from fedrepro.store.cache import TRAINING


def written(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


class Outcomes:
    def __init__(self, jobs: list[Job]) -> None:
        self.jobs = jobs
        self.training = [job for job in jobs if job.kind in TRAINING]
        files = [path for job in jobs for path in (job.artifact.log, job.workplace.checkpoint)]
        self.before = {path: written(path) for path in files}
        for job in jobs:
            job.artifact.failure.unlink(missing_ok=True)

    def rewritten(self, path: Path) -> bool:
        return written(path) not in (None, self.before.get(path))

    def tried(self) -> list[Job]:
        return [job for job in self.training if self.rewritten(job.artifact.log)]

    def has_advanced(self) -> bool:
        """Whether a job that is still unfinished has saved a new checkpoint."""
        unfinished = (job.workplace for job in self.training if not job.done)
        return any(self.rewritten(artifact.checkpoint) for artifact in unfinished)

    def mark_killed(self) -> None:
        """A job that was killed could not say so itself."""
        for artifact in (job.artifact for job in self.tried() if not job.done):
            if not (artifact.busy or artifact.failure.exists()):
                write_text(artifact.failure, "It was killed, perhaps for lack of memory or time.")

    def failures(self) -> list[str]:
        """One message for each distinct cause."""
        causes: dict[str, list[Job]] = {}
        for job in self.jobs:
            if job.artifact.failure.exists():
                causes.setdefault(job.artifact.failure.read_text("utf-8"), []).append(job)
        return [
            f"error: {first.title}{f' (and {len(rest)} more)' if rest else ''}: {cause}"
            + (f"\n  The log is {first.artifact.log}" if first.artifact.log.exists() else "")
            for cause, (first, *rest) in causes.items()
        ]
