"""Reads the ended runs of a results folder or a cache, as `verify` sees them."""

from dataclasses import dataclass
from pathlib import Path

from fedrepro.data.partition import PartitionSettings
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
    """A stored run has ended. Its record says what it takes to train it again."""

    title: str
    ended: EndedRun
    store: Path
    """The store is the results folder or the cache that holds the run."""
    data: DataEntry | None = None
    """The manifest describes the run's data so. A run in a cache has None."""

    @property
    def record(self) -> TrainingRecord:
        return self.ended.record

    @property
    def built_in_data(self) -> DataSpec | None:
        """A run has built-in data only if the manifest names one of our data sets."""
        if not (self.data and self.data.built_in):
            return None
        spec = DataSpec.model_validate(self.data.built_in)
        return spec if spec.name else None  # Anything else could name code to run.

    @property
    def its_data(self) -> str:
        """These words name the run's data, as the subject of a reason."""
        return f"its data, {self.data.dataset}," if self.data else "its data"

    @property
    def partition_settings(self) -> PartitionSettings:
        return PartitionSettings.model_validate(self.record.partition["partition"])

    @property
    def has_own_partition(self) -> bool:
        """A run has its own partition if a file or a function of the user's dealt its images."""
        return "dealing" in self.record.partition

    @property
    def parts(self) -> dict[str, str]:
        """The parts are the stored names of the run's classes and of its model, by role."""
        settings = self.record.settings
        classes = {role: settings[role]["class"] for role in ROLES if role in settings}
        return classes | {"model": settings["training"]["model"]}

    @property
    def own_parts(self) -> dict[str, str]:
        """Own parts are a user's code, and have names such as `mine.py:Mine`."""
        return {role: name for role, name in self.parts.items() if ".py:" in name}

    @property
    def method(self) -> tuple[str, ...]:
        """Runs that share this tuple count as one method for `--runs`.

        Each version of a user's code is a method, even if that code is only the model.
        """
        if self.own_parts:
            return (*self.parts.values(), self.record.provenance.code, digest(self.record.place))
        return tuple(name for role, name in self.parts.items() if role != "model")

    @property
    def variant(self) -> str:
        """This digest is the same for runs that differ in their seed alone."""
        settings = self.record.settings | {"seed": None}
        data_checksum = self.record.provenance.data_checksum
        return digest([settings, data_checksum, self.record.partition["partition"]])

    @property
    def diverged(self) -> bool:
        return bool(self.record.diverged_round)


def stored_runs(store: Path) -> list[StoredRun]:
    """Return the ended runs of a results folder or a cache. Reading each one checks its seal."""
    if is_results_folder(store):
        return runs_in_results_folder(store)
    return runs_in_cache(store)


def runs_in_results_folder(store: Path) -> list[StoredRun]:
    """Return each run once, under the title that it has in the first study that lists it."""
    folder = ResultsFolder(store)
    runs_by_key = {}
    for study in Manifest.read(store).studies:
        for run in study.runs:
            if run.key in runs_by_key:
                continue
            ended = folder.ended(run.key)
            if ended:
                title = f"{study.name}: {run.label}, seed {run.seed}"
                runs_by_key[run.key] = StoredRun(title, ended, store, study.data_of(run))
    return list(runs_by_key.values())


def runs_in_cache(cache: Path) -> list[StoredRun]:
    runs = []
    for artifact in artifacts_in(cache / "run"):
        if artifact.record.exists():
            runs.append(StoredRun(artifact.title or artifact.key, artifact.read_run(), cache))
    return runs
