"""Defines the executor that Snakemake calls. A submitter and a queue watcher do its work."""

import subprocess
from collections.abc import AsyncIterator
from typing import Any

from snakemake_executor_plugin_slurm import Executor
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from fedrepro.runner.slurm import commands
from fedrepro.runner.slurm.outages import Outages
from fedrepro.runner.slurm.submitter import Submitter
from fedrepro.runner.slurm.watcher import QueueWatcher

CLUSTER_RESOURCES = ("cluster", "clusters", "slurm_cluster")
"""A job can name one cluster among several by any of these resources."""


def install_executor() -> None:
    """Put our executor under the plugin's own name, so that its options keep theirs."""
    plugin = ExecutorPluginRegistry().get_plugin("slurm")
    plugin.executor = PatientExecutor


class PatientExecutor(Executor):  # type: ignore[misc]
    """This is the plugin's executor, with our own ways to submit, watch and cancel jobs."""

    def __init__(self, workflow: Any, logger: Any) -> None:
        # These come first, as the plugin's constructor starts the thread that checks on jobs.
        outages = Outages(logger)
        self.submitter = Submitter(self, outages)
        self.queue_watcher = QueueWatcher(self, outages)
        commands.leave_own_job()
        super().__init__(workflow, logger)
        self._fallback_partition = ""  # Slurm knows its default better than the plugin's guess

    # Snakemake calls these.

    def run_job(self, job: Any) -> None:
        self.submitter.add(job)

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        """Report the jobs that have ended, submit any that waited for room, and yield the rest."""
        if self.get_status_command() == "sacct":  # for several clusters at once
            still_active = [job async for job in super().check_active_jobs(active_jobs)]
        else:
            still_active = self.queue_watcher.poll(active_jobs)
            self.next_seconds_between_status_checks = self.queue_watcher.pause_seconds()
        self.submitter.submit_waiting()
        for job in still_active:
            yield job

    def cancel_jobs(self, active_jobs: list[Any]) -> None:
        """Cancel by name, as `active_jobs` lacks those that are being submitted or checked."""
        self.submitter.stop()
        command = ["scancel", f"--name={self.run_uuid}"]
        if self._submitted_job_clusters:
            command.append("--clusters=all")
        subprocess.run(command)

    # The submitter reaches the plugin's private state through these.

    @property
    def avoided_nodes(self) -> set[str]:
        return self._failed_nodes  # type: ignore[no-any-return]

    def note_clusters_of(self, job: Any) -> None:
        """Remember any cluster that a submitted job names, so that it is watched too."""
        for resource in CLUSTER_RESOURCES:
            cluster = job.resources.get(resource)
            if cluster:
                self._submitted_job_clusters.add(cluster)
