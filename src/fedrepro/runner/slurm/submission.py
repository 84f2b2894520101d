"""Builds what is handed to `sbatch` for one of Snakemake's jobs or groups."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from snakemake.iocontainers import ResourceList
from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import get_job_wildcards, set_gres_string
from snakemake_executor_plugin_slurm.validation import validate_slurm_extra

from fedrepro.runner.packing import PACK_PREFIX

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
    """A submission is the `sbatch` command and the script for one job or group."""

    executor: Any
    job: Any

    @property
    def title(self) -> str:
        kind = "group" if self.job.is_group() else "rule"
        return f"{kind}_{self.job.name}"

    @property
    def comment(self) -> str:
        """The comment tells a job from the driver's other jobs, which all have the same name."""
        wildcards = get_job_wildcards(self.job)
        return f"{self.title}_wildcards_{wildcards}" if wildcards else self.title

    def log(self, job_id: str = "%j") -> Path:
        """Return the path of the job's log. Slurm replaces %j with the job's id."""
        folder = Path(self.executor.slurm_logdir, self.title, get_job_wildcards(self.job))
        return folder / f"{job_id}.log"

    def script(self) -> str:
        """Return the script that runs on the node, which starts a Snakemake for just this job."""
        snakemake = self.executor.format_job_exec(self.job)
        return SCRIPT.format(snakemake=snakemake, cores=self.job.threads)

    def demands(self) -> Any:
        """Return an object with the `threads` and `resources` to ask for."""
        job = self.job
        is_pack = job.is_group() and job.groupid.startswith(PACK_PREFIX)
        if not is_pack:
            return job
        resources = dict(job.resources.items())
        for name in resources.keys() & NOT_ADDED_UP:
            resources[name] = max(member.resources.get(name, 0) for member in job)
        return SimpleNamespace(threads=job.threads, resources=ResourceList(fromdict=resources))

    def account_option(self) -> str:
        """Return the option for the job's account. sbatch judges that, or chooses the default."""
        account = self.job.resources.get("slurm_account")
        return f"--account={shlex.quote(str(account))}" if account else ""

    def command(self) -> str:
        """Return the `sbatch` command, as the plugin words it."""
        executor = self.executor
        validate_slurm_extra(self.job)
        request = {
            "run_uuid": executor.run_uuid,
            "slurm_logfile": self.log(),
            "comment_str": self.comment,
            "account": self.account_option(),
            "partition": executor.get_partition_arg(self.job),
            "workdir": executor.workflow.workdir_init,
        }
        demands = self.demands()
        settings = executor.executor_settings
        sbatch = get_submit_command(demands, request, settings, executor.avoided_nodes)
        return str(sbatch + set_gres_string(demands))
