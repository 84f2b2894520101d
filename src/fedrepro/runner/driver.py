"""Tells Snakemake what each job needs. Keys decide what is out of date, and dates never do."""

import atexit
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, chdir, suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from snakemake.io import ancient, report

from fedrepro.analysis.exhibits import figures_of, tables_of
from fedrepro.analysis.ledger import Ledger, files_of
from fedrepro.errors import InputError
from fedrepro.jobs.execution import at_work, waiting_news
from fedrepro.jobs.job import Job, digest
from fedrepro.plan.destination import check_destination, holds_all_results
from fedrepro.plan.planner import Plan, make_plan
from fedrepro.plan.status import check_memory, damage, data_lines, estimate
from fedrepro.runner import drivers, machine, slurm
from fedrepro.runner.board import check_tensorboard, update_board
from fedrepro.runner.forcing import Forcing
from fedrepro.runner.forking.handle import ForkServer, can_be_forked
from fedrepro.runner.invocation import Invocation
from fedrepro.runner.markers import STORED, Markers
from fedrepro.runner.node import COMES_AFTER, Node, Wildcards, awaited, link_code
from fedrepro.runner.outcomes import OUTCOMES, Outcomes
from fedrepro.runner.packing import name_of, packs
from fedrepro.runner.resources import CLUSTER_FILE, Cluster
from fedrepro.runner.start import Start
from fedrepro.store.cache import TRAINING

ALSO_MADE_BY = {"data": ["download"], "run": ["train"]}


def open_driver(workflow: Any, rules: Any, config: Mapping[str, Any]) -> Node:
    invocation = Invocation(workflow, rules, config)
    invocation.hand_down_resources("train", ["selector_run", "semi_supervised_run"])
    if not invocation.is_driver:
        return Node.open(invocation)
    try:
        if not invocation.is_dry_run:
            drivers.sign_in()
        return Driver(invocation, make_plan(invocation.configuration()))
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


class Driver(Node):
    def __init__(self, invocation: Invocation, plan: Plan) -> None:
        super().__init__(invocation, plan.manifest.name)
        slurm.install()
        self.planned, self.cluster, self.markers = plan, Cluster.load(), Markers(plan)
        self.by_key = {job.key: name for name, job in plan.jobs.items()}
        self.exhibits = {"tables": tables_of(plan.manifest), "figures": figures_of(plan.manifest)}
        self.wildcard_constraints |= {
            "name": self.jobs.name,
            "table": any_of(self.exhibits["tables"]),
            "figure": any_of(self.exhibits["figures"]),
        }
        self.ledger = Ledger(self.folder)
        self.is_collected = self.ledger.has("collect") and holds_all_results(plan)
        check_destination(plan)
        check_tensorboard(plan.config)
        for line in (damaged := damage(plan)):
            print(line, file=sys.stderr)
        self.is_collected &= not damaged
        if not invocation.is_dry_run:
            drivers.settle_locks()
            plan.finder.folder.upgrade()  # before Snakemake deletes a table
            for job in plan.jobs.values():
                job.close()  # its data may have been more open when it was stored
        self.command = uuid4().hex[:16]
        self.wanted: dict[str, Job] = {}
        """The unfinished jobs that the targets need."""
        self.gates: dict[str, list[Job]] = {}
        """The data that each job of the rule `ready` waits for."""
        self.gate_of: dict[str, str] = {}
        self.packs: dict[str, list[Job]] = {}
        """The jobs that each job shares its submission with, itself included."""
        self.said: set[str] = set()
        self.fork_server: ForkServer | None = None
        self.outcomes = Outcomes(str(Path.cwd()))
        self.has_started = False
        self.until_exit = ExitStack()
        atexit.register(self.sign_off)

    def sign_off(self) -> None:
        if not self.invocation.is_executing:
            return
        self.outcomes.refusals = slurm.PatientExecutor.refusals
        self.outcomes.hand_over()
        if self.invocation.has_done_all:
            self.forcing.end()
        with chdir(self.outcomes.directory), suppress(KeyboardInterrupt):  # Snakemake has left it
            self.until_exit.close()
            if self.invocation.has_done_all and not (self.has_started or self.invocation.fetches):
                update_board(self.planned)

    def is_forced(self, job: Job) -> bool:
        """Whether -F, -R or -f names it."""
        rules = [self.markers.rule_of(job), *ALSO_MADE_BY.get(job.kind, [])]
        return self.invocation.forces(rules, self.markers.of(job))

    @cached_property
    def forcing(self) -> Forcing:
        forced = [job.name for job in self.planned.jobs.values() if self.is_forced(job)]
        return Forcing(self.markers.folder, forced)

    @cached_property
    def plan(self) -> Plan:
        return self.planned.forced(self.is_forced, self.forcing.name)

    @cached_property
    def todo(self) -> set[str]:
        """Snakemake's first question leads here, so this is where the markers are set."""
        invocation, todo = self.invocation, {job.name for job in self.plan.unfinished()}
        if invocation.fetches:  # also for runs that have finished
            todo |= {job.name for job in self.plan.unfinished(self.data_and_weights)}
        invocation.lift_rate_limit()
        states = self.markers.states(self.plan, todo)
        for stage in ("collect", "tables", "figures"):
            states[self.markers.named(stage)] = not todo and self.is_current(stage)
        stored = [path for path, is_done in states.items() if is_done]
        if invocation.is_dry_run and drivers.has_live_driver():
            states = dict.fromkeys(stored, True)  # its jobs may be waiting for the others
        made = self.markers.set(states)
        for path in stored if invocation.compares_histories else made:
            invocation.forget(path)
        return todo

    @property
    def data_and_weights(self) -> list[Job]:
        used = self.plan.with_inputs(self.plan.targets)
        return [job for job in used if job.kind in ("data", "weights")]

    def job(self, wildcards: Wildcards) -> Job:
        return self.plan.jobs[self.by_key[wildcards.key]]

    # The inputs of each rule.

    def inputs(self, wildcards: Wildcards) -> list[str]:
        """A finished job shows what it came from, but is never run again on account of that."""
        job = self.job(wildcards)
        if not (self.is_done(job) or job.name in self.wanted):  # its marker is itself a target
            self.request([job])
        is_due = not self.is_done(job) or bool(job.again)
        return [awaited(marker, is_due) for marker in self.markers_before(job)]

    def markers_before(self, job: Job) -> list[Path]:
        if job.kind == "data":
            return [self.markers.download_of(job)]
        waits_for = [] if self.is_done(job) else job.waits_for
        earlier = self.plan.inputs_of(job)
        earlier = [each for each in earlier if self.is_done(each) or each.name in waits_for]
        if job.kind not in TRAINING:
            return [self.markers.of(each) for each in earlier]
        ready = self.markers.named(f"ready.{self.gate_of.get(job.name, STORED)}")
        return [ready, *(self.markers.of(each) for each in earlier if each.kind != "data")]

    def awaited_data(self, wildcards: Wildcards) -> list[str]:
        stored = filter(self.is_done, self.plan.with_inputs(self.plan.targets))
        jobs = [job for job in self.gates.get(wildcards.data, stored) if job.kind not in TRAINING]
        implied = {name for job in jobs for name in job.waits_for}
        is_due = wildcards.data != STORED
        return [awaited(self.markers.of(job), is_due) for job in jobs if job.name not in implied]

    def downloads(self, _: Wildcards) -> list[str]:
        self.announce(self.plan.targets, self.plan.manifest.name)
        self.request(self.data_and_weights)
        return [str(self.markers.of(job)) for job in self.data_and_weights]

    def trained(self, _: Wildcards) -> list[str]:
        self.announce(self.plan.targets, self.plan.manifest.name)
        self.request(self.plan.targets)
        return [awaited(self.markers.of(run), bool(self.todo)) for run in self.plan.targets]

    def is_due(self, stage: str) -> bool:
        """Snakemake asks this for each stage in its graph, and is told to remake the stale ones."""
        if stage == "report":
            self.outcomes.report = str(self.folder)
        is_stale = bool(self.todo) or not self.is_current(stage)
        if is_stale and stage in ("collect", "report"):  # the others have only their markers
            self.invocation.force(files_of(self.folder, stage))
        return is_stale or self.follows_a_forced_rule(stage)

    def follows_a_forced_rule(self, stage: str) -> bool:
        return any(
            self.invocation.forces([rule], self.markers.named(rule))
            or self.follows_a_forced_rule(rule)
            for rule in COMES_AFTER.get(stage, ())
        )

    def tabulated(self, wildcards: Wildcards) -> list[str]:
        return self.exhibit("tables", wildcards.table)

    def drawn(self, wildcards: Wildcards) -> list[str]:
        return self.exhibit("figures", wildcards.figure)

    def everything(self, wildcards: Wildcards) -> list[str]:
        pages = super().everything(wildcards)
        return [report(pages[0], category="Report")] if self.is_shown("report") else pages

    def shown_tables(self, _: Wildcards) -> list[str]:
        return self.shown("tables", "csv")

    def shown_figures(self, _: Wildcards) -> list[str]:
        return self.shown("figures", "png")

    def shown(self, stage: str, suffix: str) -> list[str]:
        folder, patterns = ancient(str(self.folder / stage)), [f"{{title}}.{suffix}"]
        marked = report(folder, patterns=patterns, category=stage.title())
        return [marked] if self.is_shown(stage) else []

    def is_shown(self, stage: str) -> bool:
        """`snakemake --report` shows only what is up to date."""
        return not self.todo and self.is_current(stage)

    def exhibit(self, stage: str, name: str) -> list[str]:
        keys = {run.key for run in self.exhibits[stage][name].runs}
        runs = [job for job in self.plan.targets if job.key in keys]
        self.announce(runs, name)
        has_all_runs = self.todo.isdisjoint(job.name for job in runs)
        is_due = not (has_all_runs and self.is_current(stage, name))
        if is_due:
            self.invocation.force(files_of(self.folder, stage, name))
        self.request(runs)
        return [awaited(self.markers.of(run), is_due) for run in runs]

    def announce(self, runs: list[Job], title: str) -> None:
        for text in ("\n".join(data_lines(self.plan, runs)), estimate(self.plan, runs, title)):
            if text and text not in self.said:
                self.said.add(text)
                print(text, file=sys.stderr)

    def request(self, jobs: list[Job]) -> None:
        """Note what these still need, and hold its training back until its data is good."""
        unfinished = self.plan.unfinished(jobs)
        if self.invocation.trains_here:
            try:
                check_memory(unfinished, machine.memory_mb())
            except InputError as error:
                sys.exit(f"error: {error}")
        if self.invocation.submits_to_slurm:  # another scheduler may not be told a pack's size
            self.pack([job for job in unfinished if job.name not in self.wanted])
        self.wanted |= {job.name: job for job in unfinished}
        if data := [job for job in unfinished if job.kind not in TRAINING]:
            self.gates[gate := digest([self.command, [job.key for job in data]])] = data
            self.gate_of = {job.name: gate for job in unfinished} | self.gate_of

    def pack(self, jobs: list[Job]) -> None:
        for pack in packs(jobs, self.plan, self.cluster, self.todo):
            self.packs |= {job.name: pack for job in pack}
            self.invocation.join(name_of(pack), len(pack))

    def pack_of(self, job: Job) -> list[Job]:
        return self.packs.get(job.name, [job])

    def is_current(self, stage: str, name: str = "") -> bool:
        stages = ["tables", "figures", stage] if stage == "report" else [stage]
        return self.is_collected and all(self.ledger.has(each, name) for each in stages)

    def is_done(self, job: Job) -> bool:
        return job.name not in self.todo

    # Snakemake asks for these as it is about to start a job, and also before, to show it.

    def begin(self, wildcards: Wildcards) -> str:
        if self.invocation.is_executing and not self.is_done(job := self.job(wildcards)):
            self.start.begin(job)
        return super().begin(wildcards)

    def training_python(self, wildcards: Wildcards) -> list[str]:
        if self.fork_server and self.fork_server.takes(self.job(wildcards)):
            return self.fork_server.stand_in
        return self.python(wildcards)

    def open_folder(self, wildcards: Wildcards) -> str:
        if self.invocation.is_executing:
            self.start.open_folder()
        return super().open_folder(wildcards)

    @cached_property
    def start(self) -> Start:
        self.has_started = True
        self.markers.remove_unused()
        if self.invocation.deploys:
            link_code()
        self.forcing.begin()
        self.outcomes.expect(wanted := list(self.wanted.values()))
        if self.invocation.submits:
            for line in self.news_of_submitting(wanted):
                print(line, file=sys.stderr)
        self.fork_server = self.fork_server_for(wanted)
        return Start(self.plan, wanted, self.until_exit)

    def fork_server_for(self, jobs: list[Job]) -> ForkServer | None:
        """Only under `fedrepro run`, as another's Snakefile may set up each job's shell."""
        outcomes = os.getenv(OUTCOMES)
        runs_as_we_do = self.invocation.trains_here and not self.invocation.deploys
        if outcomes and runs_as_we_do and any(map(can_be_forked, jobs)):
            return ForkServer(self.python(None), Path(outcomes).parent)
        return None

    def news_of_submitting(self, jobs: list[Job]) -> Iterator[str]:
        for setting in ("account", "partition"):
            resource = f"slurm_{setting}"
            if getattr(self.cluster, setting) and resource in self.invocation.default_resources:
                yield f"{CLUSTER_FILE} sets `{setting}`, so the default {resource} is not used."
        for job in jobs:  # on a node, a job says this where nobody looks
            if holder := at_work(job.artifact):
                yield f"{job.title}: {waiting_news(holder)}"


def any_of(names: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, names))})"
