"""Reads and writes a results folder's runs. Each is one sealed file, and may be the only copy."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fedrepro.errors import Damaged, InputError, Missing
from fedrepro.files import update_text
from fedrepro.store.cache import cache_beside, run_artifact
from fedrepro.store.manifest import Manifest, has_sealed_runs, is_results_folder
from fedrepro.store.record import INVENTORY, KEY, MANIFEST, TrainingRecord
from fedrepro.store.sealed import EndedRun, UnfinishedRun, sealed_record
from fedrepro.store.unfinished import furthest
from fedrepro.store.upgrade.folders import Format1Folder

PUBLISHED = "published"
ENDED = "runs"
"""This subfolder holds the runs that have finished or diverged."""
UNFINISHED = "unfinished"
"""This subfolder holds the runs that are under way or have failed."""
OUR_FILES = (MANIFEST, INVENTORY, "runs.csv", "rounds.csv", "rounds.csv.gz", "report.html")
"""Making a results folder would replace files of these names."""


def is_published(folder: Path) -> bool:
    return folder.resolve().parent.name == PUBLISHED


class ResultsFolder:
    """A results folder holds a configuration's runs. Reading it, in any format, writes nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cache = cache_beside(path)
        self.format_1 = Format1Folder(path, self.cache)

    # Which runs it has.

    def file_of(self, key: str, subfolder: str = ENDED) -> Path:
        return self.path / subfolder / f"{key}.zip"

    def files(self, subfolder: str) -> list[Path]:
        """Return the sealed files that are in a subfolder."""
        paths = sorted((self.path / subfolder).glob("*.zip"))
        return [path for path in paths if KEY.fullmatch(path.stem)]

    @cached_property
    def inventory(self) -> set[Path]:
        """The inventory lists the sealed files that the folder ought to have."""
        with suppress(FileNotFoundError):
            names = (self.path / INVENTORY).read_text("utf-8", "replace").split()
            return {self.path / name for name in names}
        return set()

    def keys_in(self, subfolder: str) -> set[str]:
        """Return the keys of the sealed files that a subfolder has, or ought to have."""
        listed = [path for path in self.inventory if path == self.file_of(path.stem, subfolder)]
        paths = self.files(subfolder) + listed
        return {path.stem for path in paths if KEY.fullmatch(path.stem)}

    @property
    def ended_keys(self) -> list[str]:
        return sorted(self.keys_in(ENDED) | self.format_1.keys)

    @property
    def unfinished_keys(self) -> list[str]:
        begun = self.keys_in(UNFINISHED) | self.format_1.unfinished.keys()
        return sorted(begun.difference(self.ended_keys))

    # Reading a run. Each of these raises Damaged if the run's file is damaged or missing.

    def ended(self, key: str) -> EndedRun | None:
        """Return the run, or None if the folder has no ended run with this key."""
        path = self.file_of(key)
        if path.exists():
            return EndedRun.read(path)
        if path in self.inventory:
            raise Missing(path)
        if key in self.format_1.keys:
            return self.format_1.run(key)
        return None

    def record(self, key: str) -> TrainingRecord | None:
        """Return the record of the run that `ended` would return."""
        path = self.file_of(key)
        if path.exists():
            return sealed_record(path)
        run = self.ended(key)
        return run.record if run else None

    def unfinished(self, key: str) -> UnfinishedRun | None:
        """Return the run as far as it has got, if it has begun."""
        path = self.file_of(key, UNFINISHED)
        if path.exists():
            return UnfinishedRun.read(path)
        if path in self.inventory:
            raise Missing(path)
        return self.format_1.unfinished.get(key)

    def latest(self, key: str, tell: Callable[[Damaged], None] = print) -> EndedRun | None:
        """Return the folder's copy of a run, unless that is damaged or the cache has another.

        If the cache makes up for a damaged copy, the error goes to `tell` and is not raised.
        """
        artifact = run_artifact(self.cache, key)
        try:
            held = self.ended(key)
        except Damaged as error:
            if not artifact.complete:
                raise error.advising(self.remedy(error)) from error
            tell(error)
            held = None
        if not artifact.complete:
            return held
        record = artifact.read_training_record()
        if held and (record == held.record or record.read_other_files_than(held.record)):
            return held
        return artifact.read_run()

    def remedy(self, error: Damaged) -> str:
        """Return what a user can do about a run that is lost."""
        remedy = "Restore it, or run the configuration to train that run again."
        if isinstance(error, Missing):
            return f"{remedy} To do without the run, delete {self.path / INVENTORY}."
        return remedy

    # Changing it.

    def put(self, run: EndedRun | UnfinishedRun) -> None:
        """Seal a run. A file with the same content stays, as zlib's bytes differ by version."""
        has_ended = isinstance(run, EndedRun)
        subfolder = ENDED if has_ended else UNFINISHED
        path = self.file_of(run.key, subfolder)
        try:
            is_up_to_date = type(run).read(path) == run
        except Damaged:
            is_up_to_date = False
        if not is_up_to_date:
            run.write(path)
        if has_ended:
            self.file_of(run.key, UNFINISHED).unlink(missing_ok=True)

    def put_if_further(self, run: UnfinishedRun) -> None:
        """Seal an unfinished run, unless the folder has a copy that has got further."""
        held = None
        with suppress(Damaged):
            if self.ended(run.key):
                return
            held = self.unfinished(run.key)
        self.put(furthest(run, held) or run)

    def remove(self, sealed: Path) -> None:
        """Delete a sealed file and its line in the inventory, so that it is not seen as lost."""
        if sealed in self.inventory:
            self.write_inventory(self.inventory - {sealed})
        sealed.unlink(missing_ok=True)

    def take_inventory(self) -> None:
        """Write the inventory anew, from the sealed files that are there."""
        self.write_inventory({*self.files(ENDED), *self.files(UNFINISHED)})

    def write_inventory(self, files: set[Path]) -> None:
        names = sorted(path.relative_to(self.path).as_posix() for path in files)
        update_text(self.path / INVENTORY, "".join(f"{name}\n" for name in names))
        self.inventory = files

    def check_upgrade(self) -> None:
        """Refuse to go on where new tables would replace what is left of a damaged run."""
        lost = self.format_1.recover(excluding=self.keys_in(ENDED)).lost
        if lost:
            remedy = f"Restore it, or let `fedrepro report {self.path}` save the other runs."
            raise lost[0].advising(remedy)

    def upgrade(self) -> None:
        """Seal the runs of an earlier format. If this is killed, doing it again finishes it."""
        if not (self.format_1.needs_upgrade and self.path.exists()):
            return
        recovered, lost = self.format_1.recover(excluding=self.keys_in(ENDED))
        for run in recovered:
            self.put(run)
        if lost:
            raise lost[0].advising(self.format_1.remedy)
        for key in set(self.unfinished_keys) - self.keys_in(UNFINISHED):
            self.put(self.format_1.unfinished[key])
        self.format_1.delete_files()
        if is_results_folder(self.path):
            with suppress(Damaged):  # its configuration writes it again
                Manifest.read(self.path).write(self.path)
        self.format_1.delete_records()
        self.take_inventory()
        self.format_1 = Format1Folder(self.path, self.cache)

    def check_is_ours(self) -> None:
        """Refuse to make a results folder where that would replace a file of someone else's."""
        existing = [name for name in OUR_FILES if (self.path / name).exists()]
        if not existing or is_results_folder(self.path):
            return
        has_runs = has_sealed_runs(self.path) or bool(self.format_1.keys)
        has_lost_its_manifest = has_runs and MANIFEST not in existing
        if not has_lost_its_manifest:
            raise InputError(
                f"{self.path} has {', '.join(existing)}, which fedrepro did not write, and was "
                "left as it is. Move that away, or give the configuration another `name`."
            )
