"""Finds the data that a run was trained on, by its checksum."""

from functools import cache
from pathlib import Path
from tempfile import mkdtemp

from fedrepro.data import catalog
from fedrepro.data.download.search import find
from fedrepro.data.spec import SAMPLE, DataSpec
from fedrepro.engine.training import Training
from fedrepro.files import optional
from fedrepro.store.cache import CACHE, artifacts_in, cache_beside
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


def is_data_of(run: StoredRun, prepared: Path) -> bool:
    checksum = optional(prepared / "dataset.json").get("checksum")
    return checksum == run.record.provenance.data_checksum
