"""The ended runs of a folder, in the order in which they are sampled."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fedrepro.data.spec import DataSpec
from fedrepro.engine.algorithm import ROLES
from fedrepro.jobs.job import digest
from fedrepro.store.cache import artifacts_in
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.manifest import DataEntry, Manifest, is_results_folder
from fedrepro.store.record import TrainingRecord
from fedrepro.store.sealed import EndedRun


@dataclass(frozen=True)
class StoredRun:
    title: str
    ended: EndedRun
    store: Path
    """The results folder or the cache that holds it."""
    data: DataEntry | None = None
    """What the manifest says of its data. A cache has no manifest."""

    @property
    def record(self) -> TrainingRecord:
        return self.ended.record

    @property
    def built_in_data(self) -> DataSpec | None:
        if not (self.data and self.data.built_in):
            return None
        spec = DataSpec.model_validate(self.data.built_in)
        return spec if spec.name else None  # anything else could name code to run

    @property
    def its_data(self) -> str:
        return f"its data, {self.data.dataset}," if self.data else "its data"

    @property
    def parts(self) -> dict[str, str]:
        """The stored name of its code in each role, the model among them."""
        settings = self.record.settings
        classes = {role: settings[role]["class"] for role in ROLES if role in settings}
        return classes | {"model": settings["training"]["model"]}

    @property
    def own_parts(self) -> dict[str, str]:
        return {role: name for role, name in self.parts.items() if ".py:" in name}

    @property
    def method(self) -> tuple[str, ...]:
        """Each version of a user's code counts as a method, be it only the model."""
        if self.own_parts:
            return (*self.parts.values(), self.record.provenance.code, digest(self.record.place))
        return tuple(name for role, name in self.parts.items() if role != "model")

    @property
    def diverged(self) -> bool:
        return bool(self.record.diverged_round)

    @property
    def variant(self) -> str:
        """It is the same for runs that differ in their seed alone."""
        data = self.record.provenance.data_checksum, self.record.partition["partition"]
        return digest([self.record.settings | {"seed": None}, data])


def stored_runs(store: Path) -> Iterator[StoredRun]:
    """Yield those of a results folder or a cache. Each one's seal is checked on the way."""
    if not is_results_folder(store):
        for artifact in artifacts_in(store / "run"):
            if artifact.record.exists():
                yield StoredRun(artifact.title or artifact.key, artifact.read_run(), store)
        return
    folder, seen = ResultsFolder(store), set()
    for study in Manifest.read(store).studies:
        for run in study.runs:
            if run.key not in seen and (ended := folder.ended(run.key)):
                seen.add(run.key)
                title = f"{study.name}: {run.label}, seed {run.seed}"
                yield StoredRun(title, ended, store, study.data_of(run))


def by_method(runs: list[StoredRun]) -> list[list[StoredRun]]:
    """Return each method's runs, with one seed of every variant before the second seed of any."""
    variants = defaultdict(list)
    for run in runs:
        variants[run.variant].append(run)
    ranked = [pair for seeds in variants.values() for pair in enumerate(seeds)]
    methods = defaultdict(list)
    for _, run in sorted(ranked, key=lambda pair: (pair[1].diverged, pair[0])):
        methods[run.method].append(run)
    return list(methods.values())
