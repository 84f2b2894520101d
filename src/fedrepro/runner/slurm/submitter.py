"""Submits jobs to Slurm, and holds back those that Slurm cannot take yet."""

from collections import defaultdict, deque
from threading import Lock
from typing import Any, ClassVar

from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from fedrepro.runner.slurm import commands
from fedrepro.runner.slurm.commands import NoAnswer, NoRoom, Refused
from fedrepro.runner.slurm.outages import Outages
from fedrepro.runner.slurm.submission import Submission


class Submitter:
    """A submitter hands an executor's jobs to sbatch, one at a time and in their order."""

    refusals: ClassVar[list[str]] = []
    """Each reason for which a job could not be submitted is listed once."""

    def __init__(self, executor: Any, outages: Outages) -> None:
        self.executor = executor
        self.outages = outages
        self.waiting: dict[str, deque[Any]] = defaultdict(deque)
        """Each partition has its own line of waiting jobs, as it may have its own limit."""
        self.in_doubt: set[Any] = set()
        """Slurm may have taken these jobs, though its answer never came."""
        self.lock = Lock()
        self.has_met_a_limit = False
        self.is_stopped = False

    def add(self, job: Any) -> None:
        """Submit a job now, unless it must wait behind one that found no room."""
        with self.lock:
            line = self.waiting[job.resources.get("slurm_partition")]
            line.append(job)
            if len(line) == 1:
                self.submit_from(line)

    def submit_waiting(self) -> None:
        with self.lock:
            for line in self.waiting.values():
                self.submit_from(line)

    def stop(self) -> None:
        """Submit no more jobs, and wait for a submission that is under way to end."""
        self.is_stopped = True
        with self.lock:
            pass

    def submit_from(self, line: deque[Any]) -> None:
        """Submit these jobs in turn, until one has to wait."""
        while line and not self.is_stopped:
            is_settled = self.try_to_submit(line[0])
            if not is_settled:
                return
            line.popleft()

    def try_to_submit(self, job: Any) -> bool:
        """Try to submit a job, and say whether that is settled, one way or the other."""
        try:
            self.submit(job)
            self.outages.note_answer()
        except NoAnswer as error:
            self.in_doubt.add(job)
            self.outages.note_silence(error)
            return False
        except NoRoom as error:
            self.note_limit(error)
            return False
        except Refused as error:
            self.give_up(job, f"Slurm refused a job. {error}")
        except Exception as error:  # in this thread it would be lost, and the job would never end
            self.give_up(job, f"A job could not be submitted. {error}")
        return True

    def submit(self, job: Any) -> None:
        """Get a job into Slurm's queue, once only, and tell Snakemake its id there."""
        executor = self.executor
        submission = Submission(executor, job)
        submission.log().parent.mkdir(parents=True, exist_ok=True)
        job_id = None
        if job in self.in_doubt:
            job_id = commands.queued_job(executor.run_uuid, submission.comment)
        if not job_id:
            job_id = commands.submit(submission.command(), submission.script())
        self.in_doubt.discard(job)

        executor.note_clusters_of(job)
        log = submission.log(job_id)
        executor.logger.info(
            f"Job {job.jobid} has been submitted with SLURM jobid {job_id} ({log})."
        )
        submitted = SubmittedJobInfo(job, external_jobid=job_id, aux={"slurm_logfile": log})
        executor.report_job_submission(submitted)

    def give_up(self, job: Any, reason: str) -> None:
        """Fail a job for good, and tell the reason if it is new."""
        if reason not in self.refusals:
            self.refusals.append(reason)
            self.executor.logger.warning(reason)
        job.attempt = job.restart_times + 1  # a retry would get the same answer
        self.executor.workflow.scheduler.error_callback(job)

    def note_limit(self, error: NoRoom) -> None:
        if not self.has_met_a_limit:
            warning = f"Slurm takes no more jobs for now, so the rest wait. {error}"
            self.executor.logger.warning(warning)
        self.has_met_a_limit = True
