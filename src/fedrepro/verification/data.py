"""Finds the data and the pretrained weights of a run, by their checksums."""

from functools import cache
from pathlib import Path
from tempfile import mkdtemp

from fedrepro.data import catalog
from fedrepro.data.download.pretrained import users_weights
from fedrepro.data.download.search import find_without_download
from fedrepro.data.spec import SAMPLE, DataSpec
from fedrepro.engine.training import Training
from fedrepro.files import checksum, copy_file, read_optional_json
from fedrepro.store.cache import CACHE, Artifact, artifacts_in, cache_beside
from fedrepro.store.copies import fetched_checksum
from fedrepro.store.record import Record
from fedrepro.verification.inputs import NotChecked
from fedrepro.verification.stored import StoredRun


class DataFinder:
    """The finder looks in caches and the user's folders, and prepares data in a scratch folder."""

    def __init__(self, data_dirs: list[Path], scratch: Path) -> None:
        self.data_dirs = data_dirs
        self.scratch = scratch
        self.prepare_once = cache(self.prepare)

    def data_of(self, run: StoredRun) -> Path:
        """Prepare a run's built-in data set afresh, or else take what a cache has prepared."""
        spec = run.built_in_data
        fresh = self.prepare_for(run, spec) if spec else None
        if fresh and is_data_of(run, fresh):
            return fresh
        for store in (CACHE, run.store, cache_beside(run.store)):
            for artifact in artifacts_in(store / "data"):
                if is_data_of(run, artifact.folder) and artifact.complete:
                    return artifact.folder
        problem = "differs from the copy here" if fresh else "is not at hand"
        raise NotChecked(f"{run.its_data} {problem}")

    def prepare_for(self, run: StoredRun, spec: DataSpec) -> Path | None:
        """Return the data at the run's image size, or None if its official files are not here."""
        return self.prepare_once(spec, image_sides(run, spec))

    def prepare(self, spec: DataSpec, sides: tuple[int, int]) -> Path | None:
        source = self.source_of(spec)
        if not source:
            return None
        folder = Path(mkdtemp(dir=self.scratch))
        catalog.prepare(spec, source, self.scratch / "memo", folder, sides)
        return folder

    def source_of(self, spec: DataSpec) -> Path | None:
        """Return where a data set's files are, if they are on this machine."""
        is_never_downloaded = spec.name in (None, SAMPLE)
        if is_never_downloaded:
            return catalog.fetch(spec, None, self.scratch)
        return find_without_download(
            spec.kind, [*self.data_dirs, CACHE / "downloads"], self.scratch
        )

    def weights_of(self, run: StoredRun) -> Path:
        """Return a folder like the cache's, which has the run's pretrained weights."""
        wanted = run.record.provenance.pretrained_checksum
        for artifact in artifacts_in(CACHE / "weights"):
            if fetched_checksum(artifact) == wanted:
                return artifact.folder
        model = run.parts["model"].removeprefix("timm/")
        for folder in self.data_dirs:
            file = users_weights(model, folder)
            if file and checksum(file) == wanted:
                return self.store_as_fetched(file)
        raise NotChecked("its pretrained weights are not at hand")

    def store_as_fetched(self, weights_file: Path) -> Path:
        """Copy a file into a folder like the one from which a job takes its pretrained weights."""
        key = checksum(weights_file)[:16]
        artifact = Artifact(self.scratch / "weights" / key)
        if not artifact.complete:
            copy_file(weights_file, artifact.weights)
            record = Record(kind="weights", key=key, signature=key, settings={}, seconds=0)
            artifact.write_record(record)
        return artifact.folder


def image_sides(run: StoredRun, spec: DataSpec) -> tuple[int, int]:
    """Return the sides to which a run decodes its training and test images, or 0 if it does not."""
    if not catalog.resizes_images(spec):
        return 0, 0
    training = Training(**run.record.settings["training"])
    margin = training.crop_margin if training.margin_by == "resizing" else 0
    return training.image_size + margin, training.image_size


def is_data_of(run: StoredRun, prepared: Path) -> bool:
    """Return whether a folder of prepared data has the checksum that the run recorded."""
    description = read_optional_json(prepared / "dataset.json")
    return description.get("checksum") == run.record.provenance.data_checksum
