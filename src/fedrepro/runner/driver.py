"""The driver is what the Snakefile asks about jobs. Keys decide what is out of date, never dates.

A command has three phases:

1. While Snakemake reads the Snakefile, the driver makes the plan and checks that it may be run.
2. While Snakemake builds its graph of jobs, the driver opens its `Agenda` and sets the markers.
3. If Snakemake then really starts a job, the driver starts its `Execution`.

Snakemake announces neither of the later phases, so each begins when a question first needs it.
"""

import atexit
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import chdir, suppress
from pathlib import Path
from threading import Lock
from typing import Any

from fedrepro.errors import InputError
from fedrepro.jobs.job import Job
from fedrepro.plan.destination import check_destination
from fedrepro.plan.planner import Plan, make_plan
from fedrepro.runner import locks
from fedrepro.runner.agenda import Agenda
from fedrepro.runner.board import check_tensorboard, update_board
from fedrepro.runner.execution import Execution, freeze_jobs, warn_before_submitting
from fedrepro.runner.forcing import Forcing
from fedrepro.runner.forking.handle import ForkServer, can_be_forked
from fedrepro.runner.inputs import DriverInputs
from fedrepro.runner.invocation import Invocation, Wildcards
from fedrepro.runner.markers import Markers
from fedrepro.runner.node import Node, link_code
from fedrepro.runner.outcomes import Outcomes, outcomes_file
from fedrepro.runner.outputs import Outputs
from fedrepro.runner.resources import Cluster
from fedrepro.runner.slurm.executor import install_executor
from fedrepro.runner.slurm.submitter import Submitter


def open_driver(workflow: Any, rules: Any, config: Mapping[str, Any]) -> Node:
    """Return the driver, or a plain `Node` if this Snakemake was started for just one job."""
    invocation = Invocation(workflow, rules, config)
    invocation.hand_down_resources("train", ["selector_run", "semi_supervised_run"])
    if not invocation.is_driver:
        return Node.open(invocation)
    try:
        if not invocation.is_dry_run:
            locks.sign_in()
        driver = Driver(invocation, make_plan(invocation.configuration()))
        driver.prepare_folders()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    install_executor()
    atexit.register(driver.finish)
    return driver


class Driver(Node):
    """The driver answers the rules from the plan, where a node has only the frozen jobs."""

    inputs: DriverInputs

    def __init__(self, invocation: Invocation, plan: Plan) -> None:
        super().__init__(invocation, plan.manifest.name)
        self.plan = plan
        self.cluster = Cluster.load()
        self.markers = Markers(plan)
        self.forcing = Forcing(self.markers.folder)
        self.outputs = Outputs(self.results_folder, plan)
        self.outcomes = Outcomes(str(Path.cwd()), str(self.results_folder))
        self.inputs = DriverInputs(invocation, self.outputs, self.markers, self.open_agenda)
        self.wildcard_constraints |= {
            "name": self.markers_folder.name,
            "table": any_of(self.outputs.exhibits["tables"]),
            "figure": any_of(self.outputs.exhibits["figures"]),
        }
        self.agenda: Agenda | None = None
        self.execution: Execution | None = None
        self.start_lock = Lock()  # an executor may have several threads

    def prepare_folders(self) -> None:
        """Refuse a plan that cannot be stored, and bring what is stored up to date."""
        check_destination(self.plan)
        check_tensorboard(self.plan.config)
        self.outputs.report_damage()
        if self.invocation.is_dry_run:
            return
        locks.settle_locks()
        self.invocation.reword_lock_error(locks.lock_refusal)
        self.plan.finder.folder.upgrade()  # before Snakemake deletes a table
        for job in self.plan.jobs.values():
            job.restrict_permissions()  # its data may have been more open when it was stored

    # Snakemake builds its graph.

    def open_agenda(self) -> Agenda:
        """Return the agenda. The first call makes it, and sets the markers to agree with it.

        This cannot be done sooner, as Snakemake knows its targets only after reading the rules.
        """
        if self.agenda is None:
            forced_jobs = [job.name for job in self.plan.jobs.values() if self.is_forced(job)]
            plan = self.plan.forced(self.is_forced, self.forcing.identify(forced_jobs))
            self.agenda = Agenda(plan, self.invocation, self.cluster)
            self.invocation.lift_rate_limit()
            self.set_markers(self.agenda)
        return self.agenda

    def is_forced(self, job: Job) -> bool:
        """Say whether -F, -R or -f names this job."""
        return self.invocation.forces(self.markers.rules_of(job), self.markers.of(job))

    def set_markers(self, agenda: Agenda) -> None:
        """Make the marker of each job and stage that is done, and remove the others."""
        states = self.markers.states(agenda.plan, agenda.unfinished)
        for stage in ("collect", "tables", "figures"):
            is_done = not agenda.unfinished and self.outputs.is_current(stage)
            states[self.markers.named(stage)] = is_done
        done = [marker for marker, is_done in states.items() if is_done]
        undone = [marker for marker, is_done in states.items() if not is_done]

        # The jobs of another driver may be waiting for those markers.
        must_keep_markers = self.invocation.is_dry_run and locks.has_live_driver()
        if not must_keep_markers:
            self.markers.remove(undone)
        new = self.markers.make(done)
        # Snakemake's record of how a marker was once made must not have its job run again.
        to_forget = done if self.invocation.compares_histories else new
        self.invocation.forget(to_forget)

    def job(self, wildcards: Wildcards) -> Job:
        return self.open_agenda().jobs_by_key[wildcards.key]

    def pack_of(self, job: Job) -> list[Job]:
        return self.open_agenda().packs.get(job.name, [job])

    # Snakemake asks for these as it is about to start a job, and also before, to show the job.

    def begin_job(self, wildcards: Wildcards) -> str:
        job = self.job(wildcards)
        if self.invocation.is_executing and not self.open_agenda().is_done(job):
            self.start_execution().watch(job)
        return super().begin_job(wildcards)

    def open_results(self, wildcards: Wildcards) -> str:
        if self.invocation.is_executing:
            self.start_execution().prepare_results_once()
        return super().open_results(wildcards)

    def training_python(self, wildcards: Wildcards) -> list[str]:
        fork_server = self.execution.fork_server if self.execution else None
        if fork_server and fork_server.takes(self.job(wildcards)):
            return fork_server.proxy
        return self.python(wildcards)

    def start_execution(self) -> Execution:
        """Return the execution. The first call gets everything ready for the jobs to run."""
        with self.start_lock:
            if self.execution is None:
                agenda = self.open_agenda()
                jobs = list(agenda.requested.values())
                self.markers.remove_unused()
                if self.invocation.deploys:
                    link_code()
                self.forcing.begin()
                self.outcomes.expect(jobs)
                if self.invocation.submits:
                    warn_before_submitting(jobs, self.cluster, self.invocation)
                fork_server = self.start_fork_server(jobs)
                freeze_jobs(agenda.plan, jobs)
                self.execution = Execution(agenda.plan, jobs, fork_server)
            return self.execution

    def start_fork_server(self, jobs: list[Job]) -> ForkServer | None:
        """Start a fork server, if one of these jobs can use it."""
        path = outcomes_file()
        if path is None:  # outside `fedrepro run`, a user's Snakefile may set up each job's shell
            return None
        shares_our_python = self.invocation.trains_here and not self.invocation.deploys
        if shares_our_python and any(map(can_be_forked, jobs)):
            return ForkServer(self.python(None), path.parent)
        return None

    # Snakemake has ended.

    def finish(self) -> None:
        """Leave the outcomes for `fedrepro run`, and bring TensorBoard's files up to date."""
        if not self.invocation.is_executing:
            return
        if self.execution:
            self.outcomes.is_folder_prepared = self.execution.has_prepared_results
        self.outcomes.is_report_requested = self.inputs.is_report_requested
        self.outcomes.refusals = Submitter.refusals
        self.outcomes.hand_over()
        if self.invocation.has_done_all:
            self.forcing.end()
        with chdir(self.outcomes.directory), suppress(KeyboardInterrupt):  # Snakemake has left it
            if self.execution:
                self.execution.close()
            elif self.invocation.has_done_all and not self.invocation.fetches:
                update_board(self.plan)


def any_of(names: Iterable[str]) -> str:
    """Return a regular expression that matches just these names."""
    alternatives = "|".join(map(re.escape, names))
    return f"(?:{alternatives})"
