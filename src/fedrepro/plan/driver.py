"""What the Snakefile asks of the plan."""

import sys
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, ClassVar

from fedrepro.errors import InputError
from fedrepro.manifest import Manifest
from fedrepro.plan.attempt import Attempt
from fedrepro.plan.bundle import PACKAGE, config_file
from fedrepro.plan.config import load_config
from fedrepro.plan.job import Job, digest
from fedrepro.plan.locks import settle_locks
from fedrepro.plan.planner import Plan, make_plan
from fedrepro.plan.site import Site
from fedrepro.plan.status import estimate
from fedrepro.store import CACHE, TRAINING, Artifact

COLLECTED = ("manifest.json", "rounds.csv", "runs.csv")


class Node:
    """A queued job parses the Snakefile again. It sees frozen jobs, never the configuration."""

    site = Site()

    def job(self, kind: str, key: str) -> Job:
        return Job.read(Artifact(CACHE / kind / key))

    def inputs(self, kind: str, key: str) -> list[str]:
        return []


class Driver(Node):
    attempt: ClassVar[Attempt | None] = None
    """Set when jobs start, for `fedrepro run`, whose process this is."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.site, self.folder = plan, Site.load(), plan.config.folder
        self.todo = {job.name: job for job in plan.unfinished()}
        self.groundwork = markers([job for job in self.todo.values() if job.kind not in TRAINING])
        self.gate = str(CACHE / "ready" / digest(self.groundwork))
        self.earlier: Manifest | None = None
        self.runs = markers(plan.targets)
        used = {name: plan.jobs[name] for job in plan.targets for name in job.inputs.values()}
        self.fetched = markers([job for job in used.values() if job.kind in ("data", "weights")])
        # Named after all that the results depend on, so going back to earlier settings is noticed.
        drawn = digest([plan.manifest.model_dump(), self.runs, analysis_digest()])
        self.stamp = self.folder / f".collected-{drawn}"

    def job(self, kind: str, key: str) -> Job:
        return self.plan.jobs[f"{kind}/{key}"]

    def inputs(self, kind: str, key: str) -> list[str]:
        """A finished job has none, so losing its data or its warm-up trains nothing."""
        job = self.job(kind, key)
        if job.artifact.complete:
            return []
        if kind == "data":
            return [str(job.artifact.folder / "source.txt")]
        gate = [self.gate] if kind in TRAINING and self.groundwork else []
        return markers([self.plan.jobs[name] for name in job.inputs.values()]) + gate

    def start(self, makes_results: bool) -> None:
        """Freeze the jobs, and say what the results folder is about to hold."""
        for job in self.plan.jobs.values():
            if job.name in self.todo or job.kind in ("data", "weights") or job.artifact.complete:
                job.freeze()
        Driver.attempt = Attempt(list(self.todo.values()))
        if not makes_results:
            return
        for stamp in set(self.folder.glob(".collected-*")) - {self.stamp}:
            stamp.unlink()
        self.earlier = (
            Manifest.read(self.folder) if (self.folder / "manifest.json").exists() else None
        )
        self.plan.manifest.write(self.folder)

    def fail(self) -> None:
        """If it was refused before any training, the folder still holds what it held."""
        if self.earlier and not all(Path(marker).exists() for marker in self.groundwork):
            self.earlier.write(self.folder)


def markers(jobs: Sequence[Job]) -> list[str]:
    return [str(job.artifact.marker) for job in jobs]


def analysis_digest() -> str:
    files = sorted(each for each in (PACKAGE / "analysis").rglob("*.*") if each.suffix != ".pyc")
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def open_driver(files: Sequence[Path], overrides: Mapping[str, Any], dry_run: bool) -> Driver:
    try:
        if len(files) > 1:
            raise InputError("Give one configuration file, with all your studies in it.")
        driver = Driver(
            make_plan(load_config(config_file(files[0] if files else "demo"), overrides))
        )
    except InputError as error:
        sys.exit(f"error: {error}")
    print(estimate(driver.plan), file=sys.stderr)
    if not dry_run:
        settle_locks()
        for job in driver.todo.values():  # a marker that outlived its result would hide the loss
            job.artifact.marker.unlink(missing_ok=True)
        if not all((driver.folder / name).exists() for name in COLLECTED):
            driver.stamp.unlink(missing_ok=True)
    return driver
