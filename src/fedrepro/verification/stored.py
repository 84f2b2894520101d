"""The finished runs of a folder, in the order in which they are sampled."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fedrepro.engine.algorithm import ROLES
from fedrepro.errors import InputError
from fedrepro.jobs.job import digest
from fedrepro.store.cache import Result, artifacts_in, optional
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.manifest import DataEntry, Manifest, is_results_folder


@dataclass(frozen=True)
class StoredRun:
    title: str
    result: Result
    data: DataEntry | None = None
    """What the manifest says of its data. A cache has no manifest."""

    @property
    def method(self) -> tuple[str, ...]:
        settings = self.result.record["settings"]
        return tuple(settings[role]["class"] for role in ROLES if role in settings)

    @property
    def diverged(self) -> bool:
        return bool(self.result.record["diverged_round"])

    @property
    def variant(self) -> str:
        """The same for runs that differ in their seed alone."""
        record = self.result.record
        data = record["provenance"]["data_checksum"], record["partition"]["partition"]
        return digest([record["settings"] | {"seed": None}, data])


def stored_runs(store: Path) -> Iterator[StoredRun]:
    """Those of a results folder or a cache."""
    if is_results_folder(store):
        folder, seen = ResultsFolder(store), set()
        if folder.collected and not folder.rounds.exists():
            raise InputError(f"{folder.rounds} is missing, so there is nothing to compare with.")
        for study in Manifest.read(store).studies:
            for run in study.runs:
                if run.key not in seen and (result := folder.result(run.key)):
                    seen.add(run.key)
                    title = f"{study.name}: {run.label}, seed {run.seed}"
                    yield StoredRun(title, result, study.data_of(run))
    else:
        for artifact in artifacts_in(store / "run"):
            if result := artifact.result():
                yield StoredRun(optional(artifact.job).get("title", artifact.folder.name), result)


def by_variant(runs: list[StoredRun]) -> dict[str, list[StoredRun]]:
    variants = defaultdict(list)
    for run in runs:
        variants[run.variant].append(run)
    return variants


def by_method(runs: list[StoredRun]) -> list[list[StoredRun]]:
    """Each method's runs, with one seed of every variant before the second seed of any."""
    ranked = [pair for seeds in by_variant(runs).values() for pair in enumerate(seeds)]
    methods = defaultdict(list)
    for _, run in sorted(ranked, key=lambda pair: (pair[1].diverged, pair[0])):
        methods[run.method].append(run)
    return list(methods.values())
