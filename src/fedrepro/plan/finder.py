"""Gives each planned job its key, and finds what is stored of it already."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from fedrepro.config.studies import Config
from fedrepro.errors import Damaged, InputError
from fedrepro.files import copy_file, write_json, write_text
from fedrepro.jobs.job import Job, digest
from fedrepro.jobs.reads import OwnCode, changed
from fedrepro.plan.corrections import MLP_DROPOUT
from fedrepro.store.cache import CACHE, REUSED, TRAINING, Artifact, Result, optional
from fedrepro.store.copies import Copies, Copy
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.integrity import is_whole, rows_as_csv
from fedrepro.store.manifest import is_results_folder

NOT_RECORDED = "the release that trained it did not record what its code reads"


class Finder:
    """Looks in the cache, then in the configuration's results folder, then where `reuse` says."""

    def __init__(self, config: Config) -> None:
        self.folder, self.copies = ResultsFolder(config.folder, CACHE), Copies()
        self.copies.add_cache(CACHE)
        if is_results_folder(config.folder) or not (config.folder / "manifest.json").exists():
            self.copies.add_folder(self.folder)
        for folder in config.settings.reuse:
            self.copies.add_reused(folder)
        self.elsewhere: dict[str, Result] = {}
        """By its job's name, each result that is not in that job's folder."""
        self.borrowed: set[str] = set()
        """Those of them that are not in the results folder either."""
        self.states: dict[str, Copy] = {}
        """By a job's name, the copy whose checkpoint it goes on from."""
        self.damage: list[Path] = []

    def of(self, job: Job) -> list[Copy]:
        return self.copies.by_signature.get(job.signature, [])

    def fitting(self, job: Job) -> list[Copy]:
        return [copy for copy in self.of(job) if not self.objections(job, copy)]

    def objections(self, job: Job, copy: Copy) -> list[str]:
        """Why a copy with the job's signature is still not what the job would make."""
        facts = copy.facts
        if facts.old_dropout:
            return [f"corrected: {MLP_DROPOUT}"]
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
        self.find_result(job)
        if job.name in self.elsewhere or is_whole(job.artifact.checkpoint):
            return job
        state = self.find_state(job)
        return replace(job, needs=job.needs | {"state": state}) if state else job

    def find_result(self, job: Job) -> None:
        for copy in self.fitting(job):
            try:
                result = copy.result()
            except Damaged as error:
                if copy.source:
                    raise InputError(
                        f"reuse: {error} Leave its folder out, or get it again."
                    ) from error
                self.damage.append(error.path)
                continue
            if result:
                own = {"key": job.key} | ({"source": copy.source} if copy.source else {})
                self.elsewhere[job.name] = replace(result, record=result.record | own)
                if copy.source or copy.key != job.key:
                    self.borrowed.add(job.name)
                return

    def find_state(self, job: Job) -> str | None:
        """The furthest checkpoint of this job in others' caches, or of a shorter run in any."""
        copies = [copy for copy in self.fitting(job) if copy.source]
        if job.local["extendable"]:
            copies += self.shorter(job)
        for copy in sorted(copies, key=reached, reverse=True):
            if not (copy.artifact and copy.artifact.checkpoint.exists()):
                continue
            name = f"{REUSED}/state/{job.key}" if copy.source else f"{job.kind}/{copy.key}"
            if is_whole(copy.artifact.checkpoint):
                self.states[job.name] = copy
                return name
            if copy.source:
                raise Damaged(copy.artifact.checkpoint, "Leave its folder out of `reuse`.")
            self.damage.append(copy.artifact.checkpoint)
        return None

    def shorter(self, job: Job) -> list[Copy]:
        """Runs that differ only in having fewer rounds, though more than a warm-up's."""
        lengths = (n for n in self.copies.lengths if job.local["shared_rounds"] < n < job.rounds)
        return [copy for rounds in sorted(lengths) for copy in self.fitting(job.lasting(rounds))]

    def folder_of(self, job: Job) -> str:
        """Where in the cache the jobs that need this one will find it."""
        return f"{REUSED}/{job.name}" if job.name in self.borrowed else job.name

    def supply(self, job: Job) -> None:
        """Freeze a job that is to run, and copy in whatever it takes from others."""
        job.freeze()
        if (warmup := job.needs.get("warmup", "")).startswith(REUSED):
            result = self.elsewhere[warmup.removeprefix(f"{REUSED}/")]
            target = Artifact(CACHE / warmup)
            if optional(target.record) != result.record or not target.complete:
                job.make_folder(target)
                result.save(target)
                target.mark_source(result.record.get("source", ""))
        if (copy := self.states.get(job.name)) and copy.source and copy.artifact:
            target = Artifact(CACHE / job.needs["state"])
            job.make_folder(target)
            copy_file(copy.artifact.checkpoint, target.checkpoint)
            write_json(target.reads, copy.facts.reads)
            target.mark_source(copy.source)
        if job.again and job.kind == "run" and (before := self.result(job)):
            write_text(job.artifact.rounds_before, rows_as_csv(before.rows))

    def copy_weights(self, job: Job) -> None:
        """A reused run's go apart, so that no other configuration takes the run unasked."""
        result, copy = self.elsewhere[job.name], Artifact(CACHE / REUSED / job.name)
        if copy.weights.name in result.files:
            job.make_folder(copy)
            result.save(copy)
            job.freeze(copy)  # anew, as a frozen job names code to run

    def result(self, job: Job) -> Result | None:
        return job.artifact.result() if job.artifact.complete else self.elsewhere.get(job.name)


def fresh_keys(job: Job) -> Iterator[str]:
    if not (job.runs_own_code or job.weights_file):
        yield job.signature
    yield from (digest([job.signature, job.place, job.weights_file, n]) for n in count())


def reached(copy: Copy) -> int:
    if copy.finished or not copy.artifact:
        return copy.facts.rounds or 0
    with suppress(KeyError, TypeError, ValueError):
        return int(optional(copy.artifact.progress)["round"])
    return 0
