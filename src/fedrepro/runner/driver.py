"""What the Snakefile asks of the plan."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, ClassVar
from uuid import uuid4

from fedrepro.analysis.index import has_cut_output
from fedrepro.config.studies import load_config
from fedrepro.errors import InputError
from fedrepro.jobs.job import Job, digest
from fedrepro.paths import PACKAGE, config_file
from fedrepro.plan.destination import check_destination, earlier_manifest, open_destination
from fedrepro.plan.planner import Plan, make_plan
from fedrepro.plan.status import damage, data_lines, estimate
from fedrepro.runner.outcomes import Outcomes
from fedrepro.runner.resources import Cluster
from fedrepro.runner.snakemake_lock import settle_locks
from fedrepro.store.cache import CACHE, TRAINING, Artifact
from fedrepro.store.folder import details_file, rounds_file
from fedrepro.store.manifest import Manifest

RULES = {
    "data": {"download", "prepare"},
    "weights": {"download_weights"},
    "partition": {"partition"},
    "gp-warmup": {"gp_warmup"},
    "warmup": {"supervised_warmup"},
    "run": {"train"},
}
"""The rules that make each kind of job."""


class Node:
    """A queued job parses the Snakefile again. It sees frozen jobs, never the configuration."""

    cluster = Cluster()

    def job(self, kind: str, key: str) -> Job:
        return Job.read(Artifact(CACHE / kind / key))

    def inputs(self, kind: str, key: str) -> list[str]:
        return []


class Driver(Node):
    outcomes: ClassVar[Outcomes | None] = None
    """Set when jobs start, for `fedrepro run`, whose process this is."""

    def __init__(self, plan: Plan, settings: Callable[[], Any]) -> None:
        """`settings` gives Snakemake's DAG settings, which it has only after the Snakefile."""
        self.planned, self.settings = plan, settings
        self.cluster, self.folder = Cluster.load(), plan.config.folder
        self.earlier: Manifest | None = None
        # Named after all that the results depend on, so going back to earlier settings is noticed.
        targets = [job.key for job in plan.targets]
        drawn = digest([plan.manifest.model_dump(), targets, analysis_digest()])
        self.stamp = self.folder / f".collected-{drawn}"

    @cached_property
    def plan(self) -> Plan:
        """With what -F, -R and -f ask for."""
        dag = self.settings()
        named = {*dag.forcerun, *(dag.targets if dag.forcetargets else ())}
        folders = {Path(each).absolute().parent for each in named}

        def chosen(job: Job) -> bool:
            by_name = RULES[job.kind] & named or job.artifact.folder.absolute() in folders
            return bool(dag.forceall or by_name)

        # In the environment, so that a command which starts itself again does not force twice.
        command = os.environ.setdefault("FEDREPRO_COMMAND", uuid4().hex[:16])
        plan = self.planned.forced(chosen, command)
        print(*data_lines(plan), estimate(plan), sep="\n", file=sys.stderr)
        return plan

    @cached_property
    def todo(self) -> dict[str, Job]:
        return {job.name: job for job in self.plan.unfinished()}

    @cached_property
    def data_jobs(self) -> list[str]:
        return markers([job for job in self.todo.values() if job.kind not in TRAINING])

    def runs(self, _: object) -> list[str]:
        return markers([job for job in self.plan.targets if not self.plan.is_elsewhere(job)])

    def fetched(self, _: object) -> list[str]:
        names = {name for job in self.plan.targets for name in job.needs.values()}
        used = (job for name, job in self.plan.jobs.items() if name in names)
        return markers([job for job in used if job.kind in ("data", "weights")])

    def job(self, kind: str, key: str) -> Job:
        return self.plan.jobs[f"{kind}/{key}"]

    def inputs(self, kind: str, key: str) -> list[str]:
        """A finished job has none, so losing its data or its warm-up trains nothing."""
        job = self.job(kind, key)
        if job.done:
            return []
        if kind == "data":
            return [str(job.artifact.folder / "source.txt")]
        held_back = kind in TRAINING and self.data_jobs
        gate = [str(CACHE / "ready" / digest(self.data_jobs))] if held_back else []
        jobs = self.plan.jobs
        return markers([jobs[name] for name in job.waits_for if name in jobs]) + gate

    @property
    def is_collected(self) -> bool:
        """Whether the results folder is whole, and as it was when the stamp was made."""
        folder, finder = self.folder, self.planned.finder
        files = [folder / name for name in ("manifest.json", "records.json", "runs.csv")]
        files += [details_file(folder, key) for key in finder.folder.collected]
        files.append(rounds_file(folder))
        return (
            self.stamp.exists()
            and not has_cut_output(folder)
            and not any(name.startswith("run/") for name in finder.borrowed)
            and all(
                path.exists() and path.stat().st_mtime <= self.stamp.stat().st_mtime
                for path in files
            )
        )

    def start(self) -> None:
        """Freeze the jobs, and say what the results folder is about to hold."""
        for job in self.plan.jobs.values():
            stored = job.artifact.job.exists() or job.artifact.record.exists()
            if job.name in self.todo:
                self.plan.finder.supply(job)
            elif stored or job.kind in ("data", "weights"):
                job.freeze()
        Driver.outcomes = Outcomes(list(self.todo.values()))
        if "fetch" not in self.settings().targets:
            self.earlier = earlier_manifest(self.folder)
            open_destination(self.plan, keep=self.stamp)

    def fail(self) -> None:
        """If it was refused before any training, the folder still holds what it held."""
        if self.earlier and not all(Path(marker).exists() for marker in self.data_jobs):
            self.earlier.write(self.folder)


def markers(jobs: Sequence[Job]) -> list[str]:
    return [str(job.artifact.marker) for job in jobs]


def analysis_digest() -> str:
    files = sorted(each for each in (PACKAGE / "analysis").rglob("*.*") if each.suffix != ".pyc")
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def open_driver(
    files: Sequence[Path], overrides: Mapping[str, Any], dry_run: bool, settings: Callable[[], Any]
) -> Driver:
    try:
        if len(files) > 1:
            raise InputError("Give one configuration file, with all your studies in it.")
        plan = make_plan(load_config(config_file(files[0] if files else "demo"), overrides))
        driver = Driver(plan, settings)
        is_collected = driver.is_collected
        check_destination(plan, tables=not is_collected)
    except InputError as error:
        sys.exit(f"error: {error}")
    for line in (damaged := damage(plan)):
        print(line, file=sys.stderr)
    if not dry_run:
        settle_locks()
        for job in plan.jobs.values():
            job.close()  # its data may have been more open when it was stored
            if job.artifact.marker.exists() and not job.done:  # that would hide the loss
                job.artifact.marker.unlink(missing_ok=True)
        if damaged or not is_collected:
            driver.stamp.unlink(missing_ok=True)
    return driver
