"""Answers the rules' questions about a job on a cluster's node, from the frozen jobs alone."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fedrepro.errors import InputError
from fedrepro.jobs.gpus import seats
from fedrepro.jobs.job import Job
from fedrepro.paths import PACKAGE, ROOT
from fedrepro.runner.inputs import NodeInputs
from fedrepro.runner.invocation import Invocation, Wildcards
from fedrepro.runner.markers import MARKERS, markers_folder
from fedrepro.runner.packing import group_name
from fedrepro.runner.resources import Cluster
from fedrepro.store.cache import CACHE, RESULTS, Artifact
from fedrepro.store.record import KEY

SLUG = "[a-z0-9-]+"
SLUG_WILDCARDS = (
    "name",
    "dataset",
    "model",
    "data",
    "partition",
    "warmup",
    "study",
    "method",
    "seed",
)
LINKED_CODE = MARKERS / "code.d"
"""This folder holds a link to the package and nothing else, for environments that lack it."""


class Node:
    """A node answers the rules in a Snakemake that was started for one job.

    A queued job reads the Snakefile again, by when the configuration may have been edited. So a
    node makes no plan, and reads each job from its job.json.
    """

    def __init__(self, invocation: Invocation, configuration_name: str) -> None:
        self.invocation = invocation
        self.cluster = Cluster()
        self.results_folder = RESULTS / configuration_name
        self.markers_folder = markers_folder(configuration_name)
        self.inputs = NodeInputs(self.results_folder, self.markers_folder)
        self.wildcard_constraints = dict.fromkeys(SLUG_WILDCARDS, SLUG) | {"key": KEY.pattern}

    @classmethod
    def open(cls, invocation: Invocation) -> "Node":
        """Return a node, even if the configuration is broken. Only users' rules need its name."""
        try:
            name = invocation.configuration().settings.name
        except InputError:
            name = "unknown"
        return cls(invocation, name)

    def refuse_a_prefix(self) -> None:
        """Exit if a workflow that uses ours as a module has moved the rules' outputs."""
        rules = self.invocation.rules
        if rules.has("collect") and Path(rules.collect.output.runs).parent != self.results_folder:
            sys.exit("error: this module takes no `prefix`. Give its config a `name` instead.")

    def job(self, wildcards: Wildcards) -> Job:
        """Return the job that these wildcards name."""
        folder = next(CACHE.glob(f"*/{wildcards.key}"))
        return Job.read(Artifact(folder))

    def pack_of(self, job: Job) -> list[Job]:
        """Return the jobs that share this job's submission. Only the driver makes packs."""
        return [job]

    # The parameters of a rule's command.

    def begin_job(self, wildcards: Wildcards) -> str:
        """Return a job's folder. The driver first writes there what the job is to do."""
        return str(self.job(wildcards).artifact.folder)

    def open_results(self, _: Wildcards) -> str:
        """Return the results folder. The driver first writes there what it is to hold."""
        return str(self.results_folder)

    def python(self, _: Wildcards) -> list[str]:
        """Return the command for a Python that runs the driver's own code."""
        python = sys.executable
        import_paths = []
        is_checkout = not ROOT.is_relative_to(PACKAGE)
        if self.invocation.deploys:
            python = "python"
            import_paths.append(str(LINKED_CODE))
        elif is_checkout:
            import_paths.append(str(PACKAGE.parent))
        if os.getenv("PYTHONPATH"):
            import_paths.append(os.environ["PYTHONPATH"])
        # With -P, no file in the current folder shadows that code.
        return ["env", f"PYTHONPATH={os.pathsep.join(import_paths)}", python, "-P"]

    def training_python(self, wildcards: Wildcards) -> list[str]:
        """Return the Python command for a job that trains. Only the driver has a quicker one."""
        return self.python(wildcards)

    # What a scheduler needs to know of a job that trains.

    def threads(self, wildcards: Wildcards) -> int:
        return self.job(wildcards).threads

    def priority(self, wildcards: Wildcards) -> float:
        """Put long runs first, so that none is left to run alone, but below a warm-up's 1."""
        seconds = self.job(wildcards).cost.seconds
        return seconds / (seconds + 1)

    def group(self, wildcards: Wildcards) -> str | None:
        """Return the name of the job's group, if it shares its submission."""
        pack = self.pack_of(self.job(wildcards))
        return group_name(pack) if len(pack) > 1 else None

    @property
    def resources(self) -> dict[str, Callable[..., object]]:
        """Each of Snakemake's resources has a function that gives its value for a job."""
        return {
            "runtime": self.minutes,
            "mem_mb": self.memory_mb,
            "gpu_seats": self.gpu_seats,
            "gres": self.or_default("gres", self.cluster.gres_of),
            "slurm_account": self.or_default("slurm_account", lambda _: self.cluster.account),
            "slurm_partition": self.or_default("slurm_partition", self.cluster.partition_of),
        }

    def minutes(self, wildcards: Wildcards, attempt: int) -> int:
        job = self.job(wildcards)
        return self.cluster.minutes(job, attempt, len(self.pack_of(job)))

    def memory_mb(self, wildcards: Wildcards, attempt: int) -> int:
        return self.cluster.memory_mb(self.job(wildcards), attempt)

    def gpu_seats(self, wildcards: Wildcards) -> int:
        return seats(self.job(wildcards))

    def or_default(self, name: str, value_of: Callable[[Job], str | None]) -> Callable[..., str]:
        """Return the function for a resource that slurm.yaml may set.

        If that file is silent, the function falls back on `--default-resources`, which the rule's
        own resource would otherwise hide.
        """

        def resource(wildcards: Wildcards, **job_facts: Any) -> str:
            value = value_of(self.job(wildcards))
            return value or self.invocation.default_resource(name, wildcards, **job_facts)

        return resource


def link_code() -> None:
    """Make the package importable from LINKED_CODE."""
    link = LINKED_CODE / PACKAGE.name
    if link.resolve() != PACKAGE:
        LINKED_CODE.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(PACKAGE)
