"""Tells whether a stored copy is what a job would make.

An equal signature is not enough, as users' code may read files, and pretrained weights may differ.
"""

from fedrepro.jobs.job import Job
from fedrepro.jobs.reads import OwnCode, changed_reads
from fedrepro.store.copies import CopyIndex
from fedrepro.store.stored_copy import Copy

NOT_RECORDED = "the release that trained it did not record what its code reads"


def matching_copies(job: Job, index: CopyIndex) -> list[Copy]:
    """Return the copies, finished or not, that are what the job would make."""
    candidates = index.with_signature(job.signature)
    return [copy for copy in candidates if not mismatches(job, copy, index)]


def mismatches(job: Job, copy: Copy, index: CopyIndex) -> list[str]:
    """Return the reasons why a copy with the job's signature is not what the job would make."""
    if copy.origin.flaw:
        return [f"corrected: {copy.origin.flaw}"]
    return weight_mismatches(job, copy, index) or code_mismatches(job, copy, index)


def weight_mismatches(job: Job, copy: Copy, index: CopyIndex) -> list[str]:
    """Return the reason, if the copy began from other pretrained weights than the job would."""
    wanted = job.weights_file or downloaded_checksum(job, index)
    if not wanted:
        if copy.origin.weights_file:
            return ["its pretrained weights were a file in a `data_dir`, and now there is none"]
        return []
    if copy.origin.weights == wanted:
        return []
    # An unfinished copy that names no weights was to download them, as this job does.
    awaits_download = not (copy.finished or copy.origin.weights or job.weights_file)
    if awaits_download:
        return []
    return ["the pretrained weights changed"]


def downloaded_checksum(job: Job, index: CopyIndex) -> str | None:
    """Return the checksum of the job's published weights, if they have been downloaded."""
    signature = job.input_signatures.get("weights", "").removeprefix("weights/")
    for copy in index.with_signature(signature):
        if not copy.origin.weights_file:
            return copy.origin.weights
    return None


def code_mismatches(job: Job, copy: Copy, index: CopyIndex) -> list[str]:
    """Return the reasons why the job's own code may read something else than the copy's did."""
    if not job.runs_own_code:
        return []
    origin = copy.origin
    if origin.code_paths is None:
        return [NOT_RECORDED]
    # A name in someone else's folder is compared with ours, and never used as a path.
    if copy.is_reused and not origin.reads.keys() <= expected_reads(job, index):
        return [f"the run in {copy.source} read files that are not known here"]
    may_read_files = bool(origin.reads) or not copy.finished
    if may_read_files and origin.code_paths != job.users_file_paths:
        return ["its code lay in another folder"]
    return [f"{name} changed" for name in changed_reads(origin.reads)]


def expected_reads(job: Job, index: CopyIndex) -> set[str]:
    """Return the files that the job's code mentions, or that the user's own copies of it read."""
    names = set(OwnCode(job).possible_reads())
    for copy in index.with_signature(job.signature):
        if not copy.is_reused:
            names.update(copy.origin.reads)
    return names
