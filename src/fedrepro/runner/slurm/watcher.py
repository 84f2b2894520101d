"""Watches Slurm's queue, and tells Snakemake how each submitted job has ended."""

from pathlib import Path
from typing import Any

from fedrepro.runner.markers import MARKERS
from fedrepro.runner.slurm import commands
from fedrepro.runner.slurm.commands import NoAnswer
from fedrepro.runner.slurm.outages import Outages

FAILED = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT"}
UNLISTED = "unlisted"
"""We give this state to a job that squeue no longer lists."""
ENDED = {"COMPLETED", "PREEMPTED", UNLISTED, *FAILED}
LONGEST_PAUSE_SECONDS = 120
POLLS_AT_EACH_PAUSE = 3


def has_made_its_markers(job: Any) -> bool:
    """Say whether all of a job's outputs are markers that exist.

    A marker is made once a job's folder is whole. Any other output may be half written.
    """
    outputs = [Path(output) for output in job.output]
    return all(output.is_relative_to(MARKERS) and output.exists() for output in outputs)


class QueueWatcher:
    """A queue watcher asks squeue about an executor's jobs, and less often while none ends."""

    def __init__(self, executor: Any, outages: Outages) -> None:
        self.executor = executor
        self.outages = outages
        self.uneventful_polls = 0

    def poll(self, submitted_jobs: list[Any]) -> list[Any]:
        """Act on those of these jobs that have ended, and return the others."""
        if not submitted_jobs:
            self.uneventful_polls = 0
            return []
        self.uneventful_polls += 1
        try:
            states = commands.states(self.executor.run_uuid)
        except NoAnswer as error:
            self.outages.note_silence(error)
            return submitted_jobs
        self.outages.note_answer()

        still_active = []
        for submitted in submitted_jobs:
            state = states.get(submitted.external_jobid, UNLISTED)
            if state in ENDED:
                self.uneventful_polls = 0
                self.act_on_end(submitted, state)
            else:
                still_active.append(submitted)
        return still_active

    def pause_seconds(self) -> int:
        """Return how long to wait before the next poll."""
        shortest = self.executor.executor_settings.init_seconds_before_status_checks
        pause = shortest * (1 + self.uneventful_polls // POLLS_AT_EACH_PAUSE)
        return int(max(shortest, min(pause, LONGEST_PAUSE_SECONDS)))

    def act_on_end(self, submitted: Any, state: str) -> None:
        """Report a job's success or failure, or submit it again."""
        executor = self.executor
        title = f"Slurm job {submitted.external_jobid}"
        log = submitted.aux["slurm_logfile"]
        has_finished_unseen = state == UNLISTED and has_made_its_markers(submitted.job)
        if state == "COMPLETED" or has_finished_unseen:
            if not executor.executor_settings.keep_successful_logs:
                log.unlink(missing_ok=True)
            executor.report_job_success(submitted)
        elif state == "PREEMPTED":  # no fault of the job's, so no retry is counted
            executor.logger.warning(f"{title} was preempted, and is submitted again.")
            executor.run_job(submitted.job)
        else:
            ending = "left the queue unfinished" if state == UNLISTED else f"ended as {state}"
            # This is logged apart, as the report of a group's error drops any message.
            executor.logger.warning(f"{title} {ending}. Its log is {log}")
            executor.report_job_error(submitted, aux_logs=[str(log)])
