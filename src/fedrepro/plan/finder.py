"""Gives each planned job its key, and finds what is stored of it already."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, count

from fedrepro.config.studies import Config
from fedrepro.errors import Damaged, InputError
from fedrepro.files import update_bytes, write_json
from fedrepro.jobs.job import Job, digest
from fedrepro.jobs.reads import OwnCode, changed
from fedrepro.store.cache import CACHE, REUSED, TRAINING, Artifact
from fedrepro.store.copies import CachedCopy, Copies, Copy
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.integrity import is_whole
from fedrepro.store.manifest import is_results_folder
from fedrepro.store.record import TrainingRecord
from fedrepro.store.sealed import EndedRun

NOT_RECORDED = "the release that trained it did not record what its code reads"


@dataclass(frozen=True)
class Found:
    """A finished copy that stands in for a job."""

    copy: Copy
    record: TrainingRecord
    """The copy's, with the job's key and with where it is from."""

    @property
    def is_borrowed(self) -> bool:
        """Whether it is someone else's, or is stored under another key."""
        return bool(self.copy.source) or self.copy.key != self.record.key

    def read_run(self) -> EndedRun:
        return replace(self.copy.read_run(), record=self.record)


class Finder:
    """Looks in the cache, then in the configuration's results folder, then where `reuse` says."""

    def __init__(self, config: Config) -> None:
        self.folder = ResultsFolder(config.folder)
        self.copies = Copies()
        self.copies.add_cache(CACHE)
        if is_results_folder(config.folder) or not (config.folder / "manifest.json").exists():
            self.copies.add_folder(self.folder)
        self.sealed = dict(self.copies.records)
        """The records of the good runs in its own results folder, by key."""
        for folder in config.settings.reuse:
            self.copies.add_reused(folder)
        self.elsewhere: dict[str, Found] = {}
        """By its job's name, each result that is not in that job's folder."""
        self.states: dict[str, Copy] = {}
        """By a job's name, the copy whose checkpoint it goes on from."""
        self.damage: list[Damaged] = []

    def of(self, job: Job) -> list[Copy]:
        return self.copies.by_signature.get(job.signature, [])

    def fitting(self, job: Job) -> list[Copy]:
        return [copy for copy in self.of(job) if not self.objections(job, copy)]

    def objections(self, job: Job, copy: Copy) -> list[str]:
        """Why a copy with the job's signature is still not what the job would make."""
        facts = copy.facts
        if facts.flaw:
            return [f"corrected: {facts.flaw}"]
        if wanted := job.weights_file or self.published_weights(job):
            if facts.weights != wanted and (copy.finished or facts.weights or job.weights_file):
                return ["the pretrained weights changed"]
        elif facts.weights_file:
            return ["its pretrained weights were a file in a `data_dir`, and now there is none"]
        if not job.runs_own_code:
            return []
        if facts.place is None:
            return [NOT_RECORDED]
        if facts.place != job.place and (facts.reads or not copy.finished):
            return ["its code lay in another folder"]
        # A name in someone else's folder is compared with ours, and never used as a path.
        if copy.source and not facts.reads.keys() <= self.foreseen(job):
            return [f"the run in {copy.source} read files that are not known here"]
        return [f"{name} changed" for name in changed(facts.reads)]

    def published_weights(self, job: Job) -> str | None:
        """The checksum of those that it would download, if that has been done."""
        signature = job.inputs.get("weights", "").removeprefix("weights/")
        copies = self.copies.by_signature.get(signature, [])
        return next((copy.facts.weights for copy in copies if not copy.facts.weights_file), None)

    def foreseen(self, job: Job) -> set[str]:
        own = (copy.facts.reads for copy in self.of(job) if not copy.source)
        return OwnCode(job).foreseen().union(*own)

    def with_key(self, job: Job) -> Job:
        """That of a copy of the user's own that fits, or else one that no other copy has."""
        fitting = self.fitting(job)
        own = [copy for copy in fitting if not copy.source]
        own.sort(key=lambda copy: (not copy.finished, copy.facts.place != job.place))
        taken = {copy.key for copy in self.of(job) if not copy.source and copy not in fitting}
        keys = chain((copy.key for copy in own), fresh_keys(job))
        return replace(job, key=next(key for key in keys if key not in taken))

    def with_start(self, job: Job) -> Job:
        """Note its result if that is elsewhere, or else give it a checkpoint to go on from."""
        if job.kind not in TRAINING or job.artifact.complete:
            return job
        if found := self.find_result(job):
            self.elsewhere[job.name] = found
            return job
        copy = self.find_state(job)
        if not copy:
            return job
        self.states[job.name] = copy
        state = f"{job.kind}/{copy.key}" if is_in_our_cache(copy) else f"{REUSED}/state/{job.key}"
        return replace(job, needs=job.needs | {"state": state})

    def find_result(self, job: Job) -> Found | None:
        for copy in self.fitting(job):
            if not copy.finished:
                continue
            try:
                record = copy.checked_record()
            except Damaged as error:
                self.pass_over(copy, error)
                continue
            ours = {"key": job.key, "source": copy.source or record.source}
            return Found(copy, record.model_copy(update=ours))
        return None

    def find_state(self, job: Job) -> Copy | None:
        """Return the furthest checkpoint of this job or a shorter run, if it beats its own."""
        copies = [copy for copy in self.fitting(job) if not is_in_our_cache(copy)]
        if job.extendable:
            copies += self.shorter(job)
        if is_whole(job.artifact.checkpoint):
            position = job.artifact.position
            copies = [copy for copy in copies if position and copy.reached > position.saved_round]
        for copy in sorted(copies, key=lambda copy: copy.reached, reverse=True):
            try:
                if copy.has_checkpoint():
                    return copy
            except Damaged as error:
                self.pass_over(copy, error)
        return None

    def pass_over(self, copy: Copy, error: Damaged) -> None:
        """The user's own damaged copy is made again. Someone else's is refused."""
        if copy.source:
            raise InputError(f"reuse: {error} Leave its folder out, or get it again.") from error
        self.damage.append(error)

    def shorter(self, job: Job) -> list[Copy]:
        """Return the runs that differ only in having fewer rounds, though more than a warm-up's."""
        lengths = (n for n in self.copies.lengths if job.shared_rounds < n < job.rounds)
        return [copy for rounds in sorted(lengths) for copy in self.fitting(job.lasting(rounds))]

    def is_borrowed(self, job: Job) -> bool:
        return job.name in self.elsewhere and self.elsewhere[job.name].is_borrowed

    def folder_of(self, job: Job) -> str:
        """Return where in the cache the jobs that need this one will find it."""
        return f"{REUSED}/{job.name}" if self.is_borrowed(job) else job.name

    def supply(self, job: Job) -> None:
        """Freeze a job that is to run, and copy in whatever it takes from others."""
        job.freeze()
        warmup = job.needs.get("warmup", "")
        if warmup.startswith(REUSED):
            self.copy_in(warmup.removeprefix(f"{REUSED}/"), job)
        state = job.needs.get("state", "")
        if state.startswith(REUSED):
            copy, target = self.states[job.name], Artifact(CACHE / state)
            job.make_folder(target)
            copy.copy_checkpoint(target.checkpoint)
            write_json(target.reads, copy.facts.reads)
            target.mark_source(copy.source)
        if job.again and job.kind == "run" and (before := self.ended(job)):
            update_bytes(job.artifact.rounds_before, before.rounds)

    def copy_in(self, name: str, user: Job) -> Artifact | None:
        """Copy a borrowed job's folder to where no other configuration takes it unasked."""
        found = self.elsewhere[name]
        if not isinstance(found.copy, CachedCopy):
            return None
        target = Artifact(CACHE / REUSED / name)
        if target.training_record != found.record or not target.complete:
            user.make_folder(target)
            target.copy_from(found.copy.artifact, found.record)
            target.mark_source(found.record.source)
        return target

    def copy_weights(self, run: Job) -> None:
        if target := self.copy_in(run.name, run):
            run.freeze(target)  # anew, as a frozen job names code to run

    def record(self, run: Job) -> TrainingRecord | None:
        """Return that of the run, wherever it is stored."""
        if run.artifact.complete:
            return run.artifact.read_training_record()
        return self.elsewhere[run.name].record if run.name in self.elsewhere else None

    def ended(self, run: Job) -> EndedRun | None:
        """Return its numbers, wherever they are stored."""
        if run.artifact.complete:
            return run.artifact.read_run()
        return self.elsewhere[run.name].read_run() if run.name in self.elsewhere else None


def is_in_our_cache(copy: Copy) -> bool:
    return isinstance(copy, CachedCopy) and not copy.source


def fresh_keys(job: Job) -> Iterator[str]:
    if not (job.runs_own_code or job.weights_file):
        yield job.signature
    yield from (digest([job.signature, job.place, job.weights_file, n]) for n in count())
