"""How far the training has got, by estimated work and not by the count of jobs."""

import sys
import time
from contextlib import suppress
from threading import Thread

from fedrepro.jobs.job import Job
from fedrepro.plan.cost import duration
from fedrepro.plan.planner import Plan
from fedrepro.plan.status import share_left

NEWS_SECONDS = 60


class Progress:
    def __init__(self, plan: Plan, jobs: list[Job]) -> None:
        self.plan, self.count = plan, len(jobs)
        self.left = {job.name: self.seconds_left(job) for job in jobs}
        """In estimated seconds of one core, for each job that has not ended."""
        self.work = sum(self.left.values())
        self.watched: dict[str, Job] = {}
        self.thread = Thread(target=self.tell, daemon=True)

    def seconds_left(self, job: Job) -> float:
        return job.cost.seconds * share_left(job, self.plan)

    def watch(self, job: Job) -> None:
        if job.name in self.left:
            self.watched[job.name] = job
            if not self.thread.ident:
                self.thread.start()

    def look(self) -> None:
        for name, job in list(self.watched.items()):
            if job.done:
                del self.watched[name], self.left[name]
            else:
                self.left[name] = min(self.left[name], self.seconds_left(job))

    def line(self, elapsed: float) -> str:
        """The pace so far allows for this machine's speed, and for how many jobs run at once."""
        left = sum(self.left.values())
        done, ended = self.work - left, self.count - len(self.left)
        words = f"Progress: {int(100 * done / self.work)} % of the training"
        words += f" ({ended} of {self.count} jobs)"
        return words + (f", roughly {duration(elapsed * left / done)} left." if done else ".")

    def tell(self) -> None:
        """When a job ends, and in between when there is something new."""
        started = told = time.monotonic()
        last = ""
        while unfinished := len(self.left):
            time.sleep(1 + len(self.watched) / 50)  # spares a cluster's file system
            with suppress(OSError):  # a job may remove a file just as it is read
                self.look()
            line = self.line((now := time.monotonic()) - started)
            is_due = len(self.left) < unfinished or now - told >= NEWS_SECONDS
            if self.left and is_due and line != last:
                print(f"{line}\n", end="", file=sys.stderr, flush=True)
                told, last = now, line
