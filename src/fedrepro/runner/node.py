"""What a rule asks about a job. A cluster's node answers from frozen jobs alone."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from fedrepro.errors import InputError
from fedrepro.jobs.gpus import seats
from fedrepro.jobs.job import Job
from fedrepro.paths import PACKAGE, ROOT
from fedrepro.runner.invocation import Invocation
from fedrepro.runner.markers import MARKERS, folder_of
from fedrepro.runner.packing import name_of
from fedrepro.runner.resources import Cluster
from fedrepro.store.cache import CACHE, RESULTS, Artifact
from fedrepro.store.record import KEY

Wildcards = Any
SLUG = "[a-z0-9-]+"
SLUGS = ("name", "dataset", "model", "data", "partition", "warmup", "study", "method", "seed")
COMES_AFTER = {
    "collect": ["train"],
    "tables": ["collect"],
    "figures": ["collect"],
    "report": ["tables", "figures"],
}
CODE = MARKERS / "code.d"
"""Holds a link to the package and nothing else, for environments that lack it."""


class Node:
    """A queued job reads the Snakefile again, by when the configuration may have been edited."""

    cluster = Cluster()

    def __init__(self, invocation: Invocation, name: str) -> None:
        self.invocation, self.folder, self.jobs = invocation, RESULTS / name, folder_of(name)
        self.wildcard_constraints = dict.fromkeys(SLUGS, SLUG) | {"key": KEY.pattern}

    @classmethod
    def open(cls, invocation: Invocation) -> "Node":
        """Only users' rules need the name, so our jobs outlast a configuration that is broken."""
        with suppress(InputError):
            return cls(invocation, invocation.configuration().settings.name)
        return cls(invocation, "unknown")

    def check_rules(self) -> None:
        rules = self.invocation.rules
        if rules.has("collect") and Path(rules.collect.output.runs).parent != self.folder:
            sys.exit("error: this module takes no `prefix`. Give its config a `name` instead.")

    def job(self, wildcards: Wildcards) -> Job:
        return Job.read(Artifact(next(CACHE.glob(f"*/{wildcards.key}"))))

    def begin(self, wildcards: Wildcards) -> str:
        """The job's folder."""
        return str(self.job(wildcards).artifact.folder)

    def open_folder(self, _: Wildcards) -> str:
        return str(self.folder)

    def python(self, _: Wildcards) -> list[str]:
        """It runs the driver's own code. With -P, no file in the current folder shadows that."""
        python, code = sys.executable, None if ROOT.is_relative_to(PACKAGE) else PACKAGE.parent
        if self.invocation.deploys:
            python, code = "python", CODE
        paths = os.pathsep.join(str(each) for each in (code, os.getenv("PYTHONPATH")) if each)
        return ["env", f"PYTHONPATH={paths}", python, "-P"]

    def training_python(self, wildcards: Wildcards) -> list[str]:
        """Only the driver has a quicker way to start one."""
        return self.python(wildcards)

    def threads(self, wildcards: Wildcards) -> int:
        return self.job(wildcards).threads

    def priority(self, wildcards: Wildcards) -> float:
        """Long runs go first, so that none is left to run alone. It is below a warm-up's 1."""
        seconds = self.job(wildcards).cost.seconds
        return seconds / (seconds + 1)

    def pack_of(self, job: Job) -> list[Job]:
        """Return the jobs that share its submission. Only the driver makes packs."""
        return [job]

    def group(self, wildcards: Wildcards) -> str | None:
        pack = self.pack_of(self.job(wildcards))
        return name_of(pack) if len(pack) > 1 else None

    def minutes(self, wildcards: Wildcards, attempt: int) -> int:
        job = self.job(wildcards)
        return self.cluster.minutes(job, attempt, len(self.pack_of(job)))

    @property
    def resources(self) -> dict[str, Callable[..., object]]:
        cluster, job = self.cluster, self.job
        return {
            "runtime": self.minutes,
            "mem_mb": lambda wildcards, attempt: cluster.memory_mb(job(wildcards), attempt),
            "gpu_seats": lambda wildcards: seats(job(wildcards)),
            "gres": self.or_default("gres", cluster.gres_of),
            "slurm_account": self.or_default("slurm_account", lambda _: cluster.account),
            "slurm_partition": self.or_default("slurm_partition", cluster.partition_of),
        }

    def or_default(self, name: str, stated: Callable[[Job], str | None]) -> Callable[..., str]:
        """Where slurm.yaml says nothing, `--default-resources` holds, which a rule would hide."""

        def resource(wildcards: Wildcards, **facts: Any) -> str:
            value = stated(self.job(wildcards))
            return value or self.invocation.default_resource(name, wildcards, **facts)

        return resource

    def everything(self, _: Wildcards) -> list[str]:
        return [str(self.folder / "report.html")]

    def inputs(self, _: Wildcards) -> list[str]:
        """The driver has waited for them."""
        return []

    def is_due(self, stage: str) -> bool:
        """The driver makes the folder's files, also for a user's job that refers to their rules."""
        return False

    def before(self, stage: str) -> Callable[[Wildcards], list[str]]:
        """Return the input function of a stage's rule."""

        def markers(_: Wildcards) -> list[str]:
            is_due = self.is_due(stage)
            return [awaited(self.jobs / f"{rule}.done", is_due) for rule in COMES_AFTER[stage]]

        return markers

    downloads = awaited_data = trained = tabulated = drawn = inputs
    shown_tables = shown_figures = inputs


def awaited(marker: Path, is_due: bool) -> str:
    """The driver knows what is due, so the date of an input must not have a job run again.

    A job that is due needs plain inputs, as Snakemake skips one that only ancient inputs lead to.
    """
    return str(marker) if is_due else ancient(str(marker))


def logged(command: str) -> str:
    """Have a rule's command write to its log as well as to the terminal, which may be gone."""
    return command + " 2>&1 | (trap '' PIPE; tee {log} || true)"


def link_code() -> None:
    link = Path(CODE, PACKAGE.name)
    if link.resolve() != PACKAGE:
        CODE.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(PACKAGE)
