"""Snakemake's Slurm executor, for a queue that preempts jobs, forgets them, or does not answer.

Its version 2.8.0 waits for ever in each of these cases: `check_active_jobs` drops every job once
five queries in a row have failed, takes PREEMPTED for running, and keeps a job that is not listed.
"""

import subprocess
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from snakemake_executor_plugin_slurm import Executor
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from fedrepro.runner.markers import MARKERS

FAILED = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT"}
UNLISTED = "unlisted"
LONGEST_PAUSE = 120


def install() -> None:
    """Under the plugin's own name, so that its options keep theirs."""
    plugin = ExecutorPluginRegistry().get_plugin("slurm")
    plugin.executor = PatientExecutor


def queue(name: str) -> dict[str, str]:
    """The state of each job of this name, by its id."""
    command = ["squeue", "--noheader", "--array", "--states=all", "--format=%i %T", "--name", name]
    listing = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    return dict(line.split() for line in listing.stdout.splitlines())


def has_finished(job: Any) -> bool:
    """A marker is made once a job's folder is whole. Any other output may be half written."""
    return all(Path(each).is_relative_to(MARKERS) and Path(each).exists() for each in job.output)


class PatientExecutor(Executor):  # type: ignore[misc]
    is_answered = True
    quiet_polls = 0

    def states(self) -> dict[str, str] | None:
        was_answered, self.is_answered = self.is_answered, False
        try:
            states, self.is_answered = queue(self.run_uuid), True
        except subprocess.SubprocessError as error:
            if was_answered:
                cause = str(getattr(error, "stderr", None) or error).strip()
                self.logger.warning(f"Slurm does not answer, so the driver waits for it: {cause}")
            return None
        if not was_answered:
            self.logger.warning("Slurm answers again.")
        return states

    def pause(self) -> int:
        first = self.workflow.executor_settings.init_seconds_before_status_checks
        return int(max(first, min(first * (1 + self.quiet_polls // 3), LONGEST_PAUSE)))

    def run_jobs(self, jobs: list[Any]) -> None:
        """A submission that fails would use up a retry."""
        while jobs and self.states() is None:
            time.sleep(self.pause())
        super().run_jobs(jobs)

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        if self.get_status_command() == "sacct":  # for several clusters at once
            async for each in super().check_active_jobs(active_jobs):
                yield each
            return
        states, waiting = self.states() if active_jobs else None, []
        for each in active_jobs:
            if states is None or not self.settle(each, states.get(each.external_jobid, UNLISTED)):
                waiting.append(each)
                yield each
        self.quiet_polls = self.quiet_polls + 1 if waiting and waiting == active_jobs else 0
        self.next_seconds_between_status_checks = self.pause()

    def settle(self, submitted: Any, state: str) -> bool:
        """Acts on a job that has ended, and says whether it has."""
        title, log = f"Slurm job {submitted.external_jobid}", submitted.aux["slurm_logfile"]
        if state == "COMPLETED" or (state == UNLISTED and has_finished(submitted.job)):
            if not self.workflow.executor_settings.keep_successful_logs:
                log.unlink(missing_ok=True)
            self.report_job_success(submitted)
        elif state == "PREEMPTED":  # no fault of the job's, so no retry is counted
            self.logger.warning(f"{title} was preempted, and is submitted again.")
            self.run_job(submitted.job)
        elif state == UNLISTED or state in FAILED:
            news = "left the queue unfinished" if state == UNLISTED else f"ended as {state}"
            self.logger.warning(f"{title} {news}.")  # the report of a group drops any message
            self.report_job_error(submitted, aux_logs=[str(log)])
        else:
            return False
        return True
