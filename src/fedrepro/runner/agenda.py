"""Holds the work that one command has to do, which grows as Snakemake asks for inputs."""

import sys
from uuid import uuid4

from fedrepro.errors import InputError
from fedrepro.jobs.job import Job, digest
from fedrepro.plan.planner import Plan
from fedrepro.plan.status import check_memory, data_lines, estimate_line
from fedrepro.runner import machine
from fedrepro.runner.invocation import Invocation
from fedrepro.runner.packing import group_name, packs
from fedrepro.runner.resources import Cluster
from fedrepro.store.cache import TRAINING_KINDS


class Agenda:
    """An agenda knows which jobs of a plan are unfinished, and which of those the targets need."""

    def __init__(self, plan: Plan, invocation: Invocation, cluster: Cluster) -> None:
        self.plan = plan
        self.invocation = invocation
        self.cluster = cluster
        self.jobs_by_key = {job.key: job for job in plan.jobs.values()}
        self.unfinished = {job.name for job in plan.unfinished()}
        """The jobs of these names are still to be run. Any other job counts as done."""
        if invocation.fetches:  # which also gets the data of runs that have finished
            self.unfinished |= {job.name for job in plan.unfinished(self.data_and_weights())}
        self.requested: dict[str, Job] = {}
        """A job is requested if it is unfinished and Snakemake's targets need it."""
        self.data_by_ready_id: dict[str, list[Job]] = {}
        """Each job of the rule `ready` has an id, and waits for some jobs that make data."""
        self.ready_ids: dict[str, str] = {}
        """Each requested job waits to train until the `ready` job with this id has run."""
        self.packs: dict[str, list[Job]] = {}
        """A job's pack has all the jobs that share its submission, itself included."""
        self.command_id = uuid4().hex[:16]
        self.announced: set[str] = set()

    def is_done(self, job: Job) -> bool:
        return job.name not in self.unfinished

    def data_and_weights(self) -> list[Job]:
        """Return the jobs that get the runs' data sets and pretrained weights."""
        jobs = self.plan.with_inputs(self.plan.targets)
        return [job for job in jobs if job.kind in ("data", "weights")]

    def announce(self, runs: list[Job], title: str) -> None:
        """Print what data these runs use and what they will cost, unless that has been said."""
        data_text = "\n".join(data_lines(self.plan, runs))
        for text in (data_text, estimate_line(self.plan, runs, title)):
            if text and text not in self.announced:
                self.announced.add(text)
                print(text, file=sys.stderr)

    def request(self, targets: list[Job]) -> None:
        """Add all that these jobs still need, or exit if any of it cannot fit in memory."""
        jobs = self.plan.unfinished(targets)
        if self.invocation.trains_here:
            exit_unless_they_fit(jobs)
        if self.invocation.submits_to_slurm:  # another scheduler may not be told a pack's size
            self.pack([job for job in jobs if job.name not in self.requested])
        for job in jobs:
            self.requested[job.name] = job
        self.hold_training_back(jobs)

    def pack(self, jobs: list[Job]) -> None:
        """Divide these jobs into packs, and have Snakemake submit each pack as one."""
        for pack in packs(jobs, self.plan, self.cluster, self.unfinished):
            self.invocation.submit_together(group_name(pack), len(pack))
            for job in pack:
                self.packs[job.name] = pack

    def hold_training_back(self, jobs: list[Job]) -> None:
        """Make those of these jobs that train wait until the data of all of them is good."""
        data_jobs = [job for job in jobs if job.kind not in TRAINING_KINDS]
        if not data_jobs:
            return
        keys = [job.key for job in data_jobs]
        ready_id = digest([self.command_id, keys])
        self.data_by_ready_id[ready_id] = data_jobs
        for job in jobs:
            self.ready_ids.setdefault(job.name, ready_id)


def exit_unless_they_fit(jobs: list[Job]) -> None:
    """Exit if a job needs too much memory. Snakemake would add a traceback to an error."""
    try:
        check_memory(jobs, machine.memory_mb())
    except InputError as error:
        sys.exit(f"error: {error}")
