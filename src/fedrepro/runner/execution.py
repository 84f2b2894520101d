"""Holds what the driver does once Snakemake really starts jobs, and does not just list them."""

import sys
from contextlib import ExitStack

from fedrepro.jobs.job import Job
from fedrepro.jobs.performing import lock_holder, waiting_message
from fedrepro.plan.destination import prepare_destination
from fedrepro.plan.planner import Plan
from fedrepro.runner.board import live_board
from fedrepro.runner.forking.handle import ForkServer
from fedrepro.runner.invocation import Invocation
from fedrepro.runner.progress import TrainingProgress
from fedrepro.runner.resources import CLUSTER_FILE, Cluster
from fedrepro.store.cache import TRAINING_KINDS


def freeze_jobs(plan: Plan, jobs: list[Job]) -> None:
    """Write the job.json of each job that is to run, and refresh that of any other stored job."""
    names = {job.name for job in jobs}
    for job in plan.jobs.values():
        if job.name in names:
            plan.finder.supply(job)
        elif job.artifact.job.exists() or job.artifact.record.exists():
            job.freeze()


def warn_before_submitting(jobs: list[Job], cluster: Cluster, invocation: Invocation) -> None:
    """Name the defaults that slurm.yaml overrides, and the jobs that must wait for a process."""
    for setting in ("account", "partition"):
        resource = f"slurm_{setting}"
        if getattr(cluster, setting) and resource in invocation.default_resources:
            warning = f"{CLUSTER_FILE} sets `{setting}`, so the default {resource} is not used."
            print(warning, file=sys.stderr)
    for job in jobs:
        holder = lock_holder(job.artifact)
        if holder:  # on a node, the job says this where nobody looks
            print(f"{job.title}: {waiting_message(holder)}", file=sys.stderr)


class Execution:
    """An execution has what works beside the jobs: progress, TensorBoard and any fork server."""

    def __init__(self, plan: Plan, jobs: list[Job], fork_server: ForkServer | None) -> None:
        self.plan = plan
        self.fork_server = fork_server
        training_jobs = [job for job in jobs if job.kind in TRAINING_KINDS]
        self.progress = TrainingProgress(plan, training_jobs)
        self.has_prepared_results = False
        self.board = ExitStack()

    def watch(self, job: Job) -> None:
        """Follow the progress of a job that is about to start, if it trains."""
        if job.kind in TRAINING_KINDS:
            self.prepare_results_once()
            self.progress.watch(job)

    def prepare_results_once(self) -> None:
        """Write the results folder's manifest, and start copying to TensorBoard.

        This waits until the data is good, so that a refusal leaves the folder as it was.
        """
        if not self.has_prepared_results:
            prepare_destination(self.plan)
            self.has_prepared_results = True
            self.board.enter_context(live_board(self.plan))

    def close(self) -> None:
        self.board.close()
