"""Gives each planned job its key, and finds what is stored of it already."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from fedrepro.config.studies import Config
from fedrepro.errors import Damaged, InputError
from fedrepro.files import update_bytes
from fedrepro.jobs.job import Job, digest
from fedrepro.plan.borrowing import StandIn, borrow_checkpoint
from fedrepro.plan.matching import matching_copies
from fedrepro.store.cache import CACHE, REUSED, TRAINING_KINDS
from fedrepro.store.copies import CopyIndex, is_same_store
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.integrity import is_whole
from fedrepro.store.manifest import has_foreign_manifest
from fedrepro.store.record import TrainingRecord
from fedrepro.store.sealed import EndedRun
from fedrepro.store.stored_copy import Copy


class Finder:
    """A finder knows where each job's result, or a checkpoint for it, is stored.

    It looks in the cache, then in the configuration's results folder, then where `reuse` says.
    """

    def __init__(self, config: Config) -> None:
        self.folder = ResultsFolder(config.folder)
        self.index = CopyIndex()
        self.index.add_cache(CACHE)
        if not has_foreign_manifest(config.folder):
            self.index.add_folder(self.folder)
        self.sealed_records = dict(self.index.records)
        """Each whole run in the configuration's own results folder has its record here, by key."""
        for folder in config.settings.reuse:
            self.index.add_reused(folder)
        self.stand_ins: dict[str, StandIn] = {}
        """A job whose result lies outside its own folder has a stand-in, under the job's name."""
        self.checkpoints: dict[str, Copy] = {}
        """A job that goes on from another copy's checkpoint has that copy here, under its name."""
        self.damage: list[Damaged] = []
        """Each of the user's own copies that was passed over as damaged leaves its error here."""

    # While the plan is made.

    def locate(self, job: Job) -> Job:
        """Return the job with its key, and note any other copy that saves it some training."""
        job = replace(job, key=self.key_for(job))
        if job.kind not in TRAINING_KINDS or job.artifact.complete:
            return job
        stand_in = self.find_stand_in(job)
        if stand_in:
            self.stand_ins[job.name] = stand_in
            return job
        copy = self.find_checkpoint(job)
        if not copy:
            return job
        self.checkpoints[job.name] = copy
        folders = job.input_folders | {"state": checkpoint_folder(job, copy)}
        return replace(job, input_folders=folders)

    def key_for(self, job: Job) -> str:
        """Return the key of the user's own copy that matches the job best, or else a new key.

        A key is never one under which the user has a copy that does not match.
        """
        matching = matching_copies(job, self.index)
        taken = set()
        candidates = []
        for copy in self.index.with_signature(job.signature):
            if copy.is_reused:
                continue
            if copy in matching:
                candidates.append(copy)
            else:
                taken.add(copy.key)
        # A finished copy is best, and then one whose code lay where the job's does.
        candidates.sort(
            key=lambda copy: (not copy.finished, copy.origin.code_paths != job.users_file_paths)
        )
        for copy in candidates:
            if copy.key not in taken:
                return copy.key
        return next(key for key in new_keys(job) if key not in taken)

    def find_stand_in(self, job: Job) -> StandIn | None:
        """Return the first finished copy that matches the job and is whole.

        A reused copy gives way to the one that it was taken from, so that this gets the credit.
        """
        copies = [copy for copy in matching_copies(job, self.index) if copy.finished]
        while copies:
            copy = copies.pop(0)
            try:
                record = copy.checked_record()
            except Damaged as error:
                self.pass_over(copy, error)
                continue
            has_original = any(is_same_store(record.source, other.source) for other in copies)
            if copy.is_reused and has_original:
                continue
            changes = {"key": job.key, "source": copy.source or record.source}
            return StandIn(job.name, copy, record.model_copy(update=changes))
        return None

    def find_checkpoint(self, job: Job) -> Copy | None:
        """Return the copy with the furthest checkpoint, if that is past the job's own."""
        copies = [copy for copy in matching_copies(job, self.index) if not copy.is_in_own_cache]
        if job.extendable:
            copies += self.shorter_runs(job)
        if is_whole(job.working_artifact.checkpoint):
            position = job.working_artifact.position
            if not position:
                return None
            copies = [copy for copy in copies if copy.saved_round > position.saved_round]
        for copy in sorted(copies, key=lambda copy: copy.saved_round, reverse=True):
            try:
                if copy.has_checkpoint():
                    return copy
            except Damaged as error:
                self.pass_over(copy, error)
        return None

    def shorter_runs(self, job: Job) -> list[Copy]:
        """Return the runs that differ only in having fewer rounds, though more than a warm-up's."""
        copies = []
        for rounds in sorted(self.index.checkpointed_lengths):
            if job.shared_rounds < rounds < job.rounds:
                copies += matching_copies(job.with_rounds(rounds), self.index)
        return copies

    def pass_over(self, copy: Copy, error: Damaged) -> None:
        """Note a damaged copy of the user's own, which is made again. Refuse someone else's."""
        if copy.is_reused:
            raise InputError(f"reuse: {error} Leave its folder out, or get it again.") from error
        self.damage.append(error)

    # Where a result is.

    def is_borrowed(self, job: Job) -> bool:
        """Return whether the job's result is someone else's, or is stored under another key."""
        return job.name in self.stand_ins and self.stand_ins[job.name].is_borrowed

    def folder_of(self, job: Job) -> str:
        """Return where in the cache the jobs that need this one will find it."""
        return f"{REUSED}/{job.name}" if self.is_borrowed(job) else job.name

    def record_of(self, run: Job) -> TrainingRecord | None:
        """Return the record of a run that has ended, wherever it is stored."""
        if run.artifact.complete:
            return run.artifact.read_training_record()
        stand_in = self.stand_ins.get(run.name)
        return stand_in.record if stand_in else None

    def ended_run(self, run: Job) -> EndedRun | None:
        """Return the numbers of a run that has ended, wherever they are stored."""
        if run.artifact.complete:
            return run.artifact.read_run()
        stand_in = self.stand_ins.get(run.name)
        return stand_in.read_run() if stand_in else None

    # Before a job runs. Only these write anything.

    def supply(self, job: Job) -> None:
        """Freeze a job that is to run, and copy in whatever it takes from others."""
        job.freeze()
        warmup_folder = job.input_folders.get("warmup", "")
        if warmup_folder.startswith(REUSED):
            warmup = self.stand_ins[warmup_folder.removeprefix(f"{REUSED}/")]
            warmup.copy_into_cache(job)
        if job.input_folders.get("state", "").startswith(REUSED):
            borrow_checkpoint(job, self.checkpoints[job.name])
        if job.forced_by and job.kind == "run":
            replaced = self.ended_run(job)
            if replaced:
                update_bytes(job.artifact.rounds_before, replaced.rounds)

    def copy_weights(self, run: Job) -> None:
        """Copy a borrowed run's files into the cache, if its stand-in has weights."""
        target = self.stand_ins[run.name].copy_into_cache(run)
        if target:
            run.freeze(target)  # anew, as a frozen job names code to run


def checkpoint_folder(job: Job, copy: Copy) -> str:
    """Return where in the cache a job will find the checkpoint of this copy."""
    if copy.is_in_own_cache:
        return f"{job.kind}/{copy.key}"
    return f"{REUSED}/state/{job.key}"


def new_keys(job: Job) -> Iterator[str]:
    """Yield the keys that a job could have, without end. Its signature comes first if it can."""
    if not (job.runs_own_code or job.weights_file):
        yield job.signature
    for attempt in count():
        yield digest([job.signature, job.users_file_paths, job.weights_file, attempt])
