"""Snakemake's Slurm executor, for a cluster that refuses, limits, preempts and forgets jobs.

The plugin, at version 2.8.0, still words each request. Submitting and watching are done here:

- The plugin counts a submission that fails as a try of the job, whatever sbatch said.
- It starts each job through `srun`, without the variable by which some sites find Slurm.
- It waits for ever for a job that was preempted or is not listed, or once five queries have failed.
"""

import subprocess
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from pathlib import Path
from threading import Lock
from typing import Any, ClassVar

from snakemake_executor_plugin_slurm import Executor
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from fedrepro.runner import slurm_commands
from fedrepro.runner.markers import MARKERS
from fedrepro.runner.slurm_commands import NoAnswer, NoRoom, Refused
from fedrepro.runner.submission import Submission

FAILED = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT"}
UNLISTED = "unlisted"
LONGEST_PAUSE = 120
CLUSTER_RESOURCES = ("cluster", "clusters", "slurm_cluster")


def install() -> None:
    """Put our executor under the plugin's own name, so that its options keep theirs."""
    plugin = ExecutorPluginRegistry().get_plugin("slurm")
    plugin.executor = PatientExecutor


def has_finished(job: Any) -> bool:
    """A marker is made once a job's folder is whole. Any other output may be half written."""
    return all(Path(each).is_relative_to(MARKERS) and Path(each).exists() for each in job.output)


class PatientExecutor(Executor):  # type: ignore[misc]
    refusals: ClassVar[list[str]] = []
    """These are the distinct reasons for which jobs could not be submitted."""

    def __init__(self, workflow: Any, logger: Any) -> None:
        self.unsubmitted: dict[str, deque[Any]] = defaultdict(deque)
        """Each partition has its own line of waiting jobs, as it may have its own limit."""
        self.in_doubt: set[Any] = set()
        """Slurm may have taken these jobs, though its answer never came."""
        self.submitting = Lock()
        self.is_answered = True
        self.has_met_a_limit = False
        self.is_cancelled = False
        self.quiet_polls = 0
        slurm_commands.leave_own_job()
        super().__init__(workflow, logger)
        self._fallback_partition = ""  # Slurm knows its default better than the plugin's guess

    # Submitting.

    def run_job(self, job: Any) -> None:
        with self.submitting:
            line = self.unsubmitted[job.resources.get("slurm_partition")]
            line.append(job)
            if len(line) == 1:  # or else it waits behind one that found no room
                self.submit_from(line)

    def submit_from(self, line: deque[Any]) -> None:
        """Submit these jobs in turn, until one has to wait."""
        while line and not self.is_cancelled and self.offer(line[0]):
            line.popleft()

    def offer(self, job: Any) -> bool:
        """Try to submit a job, and say whether that is settled, one way or the other."""
        try:
            self.report_job_submission(self.submitted(job))
            self.note_answer()
        except NoAnswer as error:
            self.in_doubt.add(job)
            self.note_silence(error)
            return False
        except NoRoom as error:
            self.note_limit(error)
            return False
        except Refused as error:
            self.give_up(job, f"Slurm refused a job. {error}")
        except Exception as error:  # in this thread it would be lost, and the job would never end
            self.give_up(job, f"A job could not be submitted. {error}")
        return True

    def submitted(self, job: Any) -> Any:
        submission, job_id = Submission(self, job), None
        submission.log().parent.mkdir(parents=True, exist_ok=True)
        if job in self.in_doubt:
            job_id = slurm_commands.queued_job(self.run_uuid, submission.comment)
        if not job_id:
            job_id = slurm_commands.submit(
                submission.command(self._failed_nodes), submission.script
            )
        self.in_doubt.discard(job)
        self._submitted_job_clusters.update(filter(None, map(job.resources.get, CLUSTER_RESOURCES)))
        log = submission.log(job_id)
        self.logger.info(f"Job {job.jobid} has been submitted with SLURM jobid {job_id} ({log}).")
        return SubmittedJobInfo(job, external_jobid=job_id, aux={"slurm_logfile": log})

    def give_up(self, job: Any, reason: str) -> None:
        if reason not in self.refusals:
            self.refusals.append(reason)
            self.logger.warning(reason)
        job.attempt = job.restart_times + 1  # a retry would get the same answer
        self.workflow.scheduler.error_callback(job)

    def note_limit(self, error: NoRoom) -> None:
        if not self.has_met_a_limit:
            self.logger.warning(f"Slurm takes no more jobs for now, so the rest wait. {error}")
        self.has_met_a_limit = True

    def note_silence(self, error: NoAnswer) -> None:
        if self.is_answered:
            self.logger.warning(f"Slurm does not answer, so the driver waits for it: {error}")
        self.is_answered = False

    def note_answer(self) -> None:
        if not self.is_answered:
            self.logger.warning("Slurm answers again.")
        self.is_answered = True

    def cancel_jobs(self, active_jobs: list[Any]) -> None:
        """Cancel by name, as `active_jobs` lacks those that are being submitted or checked."""
        self.is_cancelled = True
        clusters = ["--clusters=all"] if self._submitted_job_clusters else []
        with self.submitting:
            subprocess.run(["scancel", f"--name={self.run_uuid}", *clusters])

    # Watching.

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        if self.get_status_command() == "sacct":  # for several clusters at once
            active = [each async for each in super().check_active_jobs(active_jobs)]
        else:
            active = self.still_active(active_jobs)
        with self.submitting:
            for line in self.unsubmitted.values():
                self.submit_from(line)
        for each in active:
            yield each

    def still_active(self, jobs: list[Any]) -> list[Any]:
        active = jobs
        if jobs and (states := self.states()) is not None:
            active = [each for each in jobs if not self.settle(each, states)]
        self.quiet_polls = self.quiet_polls + 1 if active and active == jobs else 0
        self.next_seconds_between_status_checks = self.pause()
        return active

    def states(self) -> dict[str, str] | None:
        try:
            states = slurm_commands.states(self.run_uuid)
        except NoAnswer as error:
            self.note_silence(error)
            return None
        self.note_answer()
        return states

    def pause(self) -> int:
        first = self.executor_settings.init_seconds_before_status_checks
        return int(max(first, min(first * (1 + self.quiet_polls // 3), LONGEST_PAUSE)))

    def settle(self, submitted: Any, states: dict[str, str]) -> bool:
        """Act on a job if it has ended, and say whether it has."""
        state = states.get(submitted.external_jobid, UNLISTED)
        title, log = f"Slurm job {submitted.external_jobid}", submitted.aux["slurm_logfile"]
        if state == "COMPLETED" or (state == UNLISTED and has_finished(submitted.job)):
            if not self.executor_settings.keep_successful_logs:
                log.unlink(missing_ok=True)
            self.report_job_success(submitted)
        elif state == "PREEMPTED":  # no fault of the job's, so no retry is counted
            self.logger.warning(f"{title} was preempted, and is submitted again.")
            self.run_job(submitted.job)
        elif state == UNLISTED or state in FAILED:
            news = "left the queue unfinished" if state == UNLISTED else f"ended as {state}"
            # The report of a group drops any message.
            self.logger.warning(f"{title} {news}. Its log is {log}")
            self.report_job_error(submitted, aux_logs=[str(log)])
        else:
            return False
        return True
