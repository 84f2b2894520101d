"""Brings into the cache what a job takes from a copy that is stored elsewhere."""

from dataclasses import dataclass, replace

from fedrepro.files import write_json
from fedrepro.jobs.job import Job
from fedrepro.store.cache import CACHE, REUSED, Artifact
from fedrepro.store.record import TrainingRecord
from fedrepro.store.sealed import EndedRun
from fedrepro.store.stored_copy import CachedCopy, Copy


@dataclass(frozen=True)
class StandIn:
    """A stand-in is a finished copy, outside a job's own folder, that serves as its result."""

    job_name: str
    copy: Copy
    record: TrainingRecord
    """The copy's record is given the job's key, and names the source that the copy is from."""

    @property
    def is_borrowed(self) -> bool:
        """A copy is borrowed if it is someone else's, or is stored under another key."""
        return self.copy.is_reused or self.copy.key != self.record.key

    def read_run(self) -> EndedRun:
        return replace(self.copy.read_run(), record=self.record)

    def copy_into_cache(self, borrower: Job) -> Artifact | None:
        """Copy the stand-in's files to where no other configuration takes them unasked.

        Return that folder, or None for a copy in a results folder, which has no weights.
        """
        if not isinstance(self.copy, CachedCopy):
            return None
        target = Artifact(CACHE / REUSED / self.job_name)
        is_up_to_date = target.training_record == self.record and target.complete
        if not is_up_to_date:
            borrower.make_folder(target)
            target.copy_from(self.copy.artifact, self.record)
            target.mark_source(self.record.source)
        return target


def borrow_checkpoint(job: Job, copy: Copy) -> None:
    """Put the copy's checkpoint in the folder where the job will look for it."""
    target = Artifact(CACHE / job.input_folders["state"])
    job.make_folder(target)
    copy.copy_checkpoint(target.checkpoint)
    write_json(target.reads, copy.origin.reads)
    target.mark_source(copy.source)
