"""What is done once Snakemake really starts jobs, and not when it only lists or draws them."""

from contextlib import ExitStack

from fedrepro.jobs.job import Job
from fedrepro.plan.destination import open_destination
from fedrepro.plan.planner import Plan
from fedrepro.runner.board import live_board
from fedrepro.runner.progress import Progress
from fedrepro.store.cache import TRAINING


class Start:
    def __init__(self, plan: Plan, jobs: list[Job], until_exit: ExitStack) -> None:
        """Freezes the jobs."""
        self.plan = plan
        self.until_exit = until_exit
        self.is_open = False
        names = {job.name for job in jobs}
        for job in plan.jobs.values():
            if job.name in names:
                plan.finder.supply(job)
            elif job.artifact.job.exists() or job.artifact.record.exists():
                job.freeze()
        self.progress = Progress(plan, [job for job in jobs if job.kind in TRAINING])

    def begin(self, job: Job) -> None:
        if job.kind in TRAINING:
            self.open_folder()
            self.progress.watch(job)

    def open_folder(self) -> None:
        """Only once the data is good, so that a refusal leaves the results folder as it was."""
        if not self.is_open:
            open_destination(self.plan)
            self.is_open = True
            self.until_exit.enter_context(live_board(self.plan))
