"""Reports how far the training has got, by estimated work and not by the count of jobs."""

import sys
import time
from contextlib import suppress
from threading import Thread

from fedrepro.jobs.job import Job
from fedrepro.plan.cost import duration
from fedrepro.plan.planner import Plan
from fedrepro.plan.status import share_left

SECONDS_BETWEEN_LINES = 60


class TrainingProgress:
    """This watches the jobs that have started, from a thread, and prints how much is left."""

    def __init__(self, plan: Plan, jobs: list[Job]) -> None:
        self.plan = plan
        self.job_count = len(jobs)
        self.seconds_left = {job.name: self.estimate_seconds_left(job) for job in jobs}
        """Each job that has not ended has an estimate of the seconds that it needs on one core."""
        self.total_seconds = sum(self.seconds_left.values())
        self.watched: dict[str, Job] = {}
        self.thread = Thread(target=self.print_until_done, daemon=True)

    def estimate_seconds_left(self, job: Job) -> float:
        return job.cost.seconds * share_left(job, self.plan)

    def watch(self, job: Job) -> None:
        """Follow a job that is about to start."""
        if job.name in self.seconds_left:
            self.watched[job.name] = job
            if self.thread.ident is None:
                self.thread.start()

    def update(self) -> None:
        """Read how far each watched job has got."""
        for name, job in list(self.watched.items()):
            if job.done:
                del self.watched[name]
                del self.seconds_left[name]
            else:
                estimate = self.estimate_seconds_left(job)
                self.seconds_left[name] = min(self.seconds_left[name], estimate)

    def line(self, elapsed: float) -> str:
        """Return the line to print, so many seconds after the first job started."""
        left = sum(self.seconds_left.values())
        done = self.total_seconds - left
        percent = 100  # if every job was stopped after its last round, and has only to store it
        if self.total_seconds:
            percent = int(100 * done / self.total_seconds)
        ended = self.job_count - len(self.seconds_left)
        text = f"Progress: {percent} % of the training ({ended} of {self.job_count} jobs)"
        if not done:
            return f"{text}."
        # The pace so far allows for this machine's speed, and for how many jobs run at once.
        return f"{text}, roughly {duration(elapsed * left / done)} left."

    def print_until_done(self) -> None:
        """Print a line when a job ends, and now and then in between if the line has changed."""
        started = time.monotonic()
        printed_at = started
        last_line = ""
        while self.seconds_left:
            jobs_left = len(self.seconds_left)
            time.sleep(1 + len(self.watched) / 50)  # goes easy on a cluster's file system
            with suppress(OSError):  # a job may remove a file just as it is read
                self.update()
            now = time.monotonic()
            line = self.line(now - started)
            has_a_job_ended = len(self.seconds_left) < jobs_left
            is_due = has_a_job_ended or now - printed_at >= SECONDS_BETWEEN_LINES
            if self.seconds_left and is_due and line != last_line:
                print(f"{line}\n", end="", file=sys.stderr, flush=True)
                printed_at = now
                last_line = line
