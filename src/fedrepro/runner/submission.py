"""What is handed to `sbatch` for one of Snakemake's jobs or groups."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from snakemake.iocontainers import ResourceList
from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import get_job_wildcards, set_gres_string
from snakemake_executor_plugin_slurm.validation import validate_slurm_extra

from fedrepro.runner.packing import PACK

NOT_ADDED_UP = ("nodes", "tasks", "tasks_per_gpu", "gpu", "mem_mb_per_cpu")
"""Snakemake would add these up over a pack, which is one task on one node, with one GPU."""
# The last options override those with which the plugin would start its own executor.
SCRIPT = """#!/bin/sh
# Slurm kills whatever outlives this script, so it must last while the jobs save their checkpoints.
trap : TERM
{snakemake} --executor local --cores {cores} --jobs {cores} --keep-going
"""


@dataclass(frozen=True)
class Submission:
    executor: Any
    job: Any

    @property
    def title(self) -> str:
        return f"{'group' if self.job.is_group() else 'rule'}_{self.job.name}"

    @property
    def comment(self) -> str:
        """This tells it from the driver's other jobs, which all have the same name."""
        wildcards = get_job_wildcards(self.job)
        return f"{self.title}_wildcards_{wildcards}" if wildcards else self.title

    def log(self, job_id: str = "%j") -> Path:
        folder = Path(self.executor.slurm_logdir, self.title, get_job_wildcards(self.job))
        return folder / f"{job_id}.log"

    @property
    def script(self) -> str:
        snakemake = self.executor.format_job_exec(self.job)
        return SCRIPT.format(snakemake=snakemake, cores=self.job.threads)

    @property
    def demands(self) -> Any:
        """These are the job's threads and resources."""
        job = self.job
        if not (job.is_group() and job.groupid.startswith(PACK)):
            return job
        resources = dict(job.resources.items())
        for name in resources.keys() & NOT_ADDED_UP:
            resources[name] = max(each.resources.get(name, 0) for each in job)
        return SimpleNamespace(threads=job.threads, resources=ResourceList(fromdict=resources))

    def command(self, avoided_nodes: set[str]) -> str:
        executor, job = self.executor, self.job
        validate_slurm_extra(job)
        account = job.resources.get("slurm_account")  # sbatch judges it, or chooses the default
        request = {
            "run_uuid": executor.run_uuid,
            "slurm_logfile": self.log(),
            "comment_str": self.comment,
            "account": f"--account={shlex.quote(str(account))}" if account else "",
            "partition": executor.get_partition_arg(job),
            "workdir": executor.workflow.workdir_init,
        }
        demands = self.demands
        sbatch = get_submit_command(demands, request, executor.executor_settings, avoided_nodes)
        return str(sbatch + set_gres_string(demands))
