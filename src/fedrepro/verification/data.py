"""Finds the data and the pretrained weights of a run, by their checksums."""

from functools import cache
from pathlib import Path
from tempfile import mkdtemp

from fedrepro.data import catalog
from fedrepro.data.download.pretrained import users_weights
from fedrepro.data.download.search import find
from fedrepro.data.spec import SAMPLE, DataSpec
from fedrepro.engine.training import Training
from fedrepro.files import checksum, copy_file, optional
from fedrepro.store.cache import CACHE, Artifact, artifacts_in, cache_beside
from fedrepro.store.copies import fetched_checksum
from fedrepro.store.record import Record
from fedrepro.verification.inputs import NotChecked
from fedrepro.verification.stored import StoredRun


class DataFinder:
    """Prepares data sets in a scratch folder, and each of them once."""

    def __init__(self, data_dirs: list[Path], scratch: Path) -> None:
        self.data_dirs = data_dirs
        self.scratch = scratch
        self.prepared = cache(self.prepare)

    def source_of(self, spec: DataSpec) -> Path | None:
        if spec.name in (None, SAMPLE):  # which are never downloaded
            return catalog.fetch(spec, None, self.scratch)
        return find(spec.kind, [*self.data_dirs, CACHE / "downloads"], self.scratch)

    def prepare(self, spec: DataSpec, sides: tuple[int, int]) -> Path | None:
        source = self.source_of(spec)
        if not source:
            return None
        folder = Path(mkdtemp(dir=self.scratch))
        catalog.prepare(spec, source, self.scratch / "memo", folder, sides)
        return folder

    def prepared_for(self, run: StoredRun, spec: DataSpec) -> Path | None:
        """Return the data at the run's image size, or None if its official files are not here."""
        if not catalog.decoded(spec):
            return self.prepared(spec, (0, 0))
        training = Training(**run.record.settings["training"])
        margin = training.crop_margin if training.margin_by == "resizing" else 0
        return self.prepared(spec, (training.image_size + margin, training.image_size))

    def of(self, run: StoredRun) -> Path:
        """Prepare a built-in data set afresh, or else take what a cache has prepared."""
        afresh = self.prepared_for(run, run.built_in_data) if run.built_in_data else None
        if afresh and is_data_of(run, afresh):
            return afresh
        for folder in (CACHE, run.store, cache_beside(run.store)):
            for stored in artifacts_in(folder / "data"):
                if is_data_of(run, stored.folder) and stored.complete:
                    return stored.folder
        problem = "differs from the copy here" if afresh else "is not at hand"
        raise NotChecked(f"{run.its_data} {problem}")

    def weights(self, run: StoredRun) -> Path:
        """Return a folder like the cache's, which has the run's pretrained weights."""
        wanted = run.record.provenance.pretrained_checksum
        for artifact in artifacts_in(CACHE / "weights"):
            if fetched_checksum(artifact) == wanted:
                return artifact.folder
        for folder in self.data_dirs:
            file = users_weights(run.parts["model"].removeprefix("timm/"), folder)
            if file and checksum(file) == wanted:
                return as_if_fetched(file, self.scratch)
        raise NotChecked("its pretrained weights are not at hand")


def as_if_fetched(file: Path, scratch: Path) -> Path:
    """Return a folder like the one from which a job takes its pretrained weights."""
    key = checksum(file)[:16]
    artifact = Artifact(scratch / "weights" / key)
    if not artifact.complete:
        copy_file(file, artifact.weights)
        artifact.write_record(
            Record(kind="weights", key=key, signature=key, settings={}, seconds=0)
        )
    return artifact.folder


def is_data_of(run: StoredRun, prepared: Path) -> bool:
    found = optional(prepared / "dataset.json").get("checksum")
    return found == run.record.provenance.data_checksum
