"""Puts an official data set's verified files in one folder, from disk or from a mirror."""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from fedrepro.data.archives import DAMAGE_ERRORS, members
from fedrepro.data.download.checks import check_checksum, check_photographs
from fedrepro.data.download.official import OFFICIAL, Download, Official, Photographs
from fedrepro.data.download.transfer import complete_download
from fedrepro.data.spec import TITLES
from fedrepro.errors import InputError
from fedrepro.files import is_disk_full, locked, written_whole

log = logging.getLogger(__name__)

MOST_FOLDERS_DOWN = 2
"""The search goes this many folders down, enough for torchvision's and the publishers' layouts."""

Accept = Callable[[Path], None]
"""An `Accept` function checks a copy of a file, and may unpack it. It raises if the copy is bad."""


def find_or_download(name: str, data_dir: Path | None, downloads: Path) -> Path:
    """Return a folder with the data set's verified files. Only `downloads` is written to.

    Files that lie unpacked elsewhere are linked, and not copied.
    """
    official = OFFICIAL[name]
    roots = [root.absolute() for root in (data_dir, official.installed) if root]
    return FileSearch(name, official, downloads.absolute() / name, roots).gather()


def find_without_download(name: str, folders: list[Path], scratch: Path) -> Path | None:
    """Return a folder with the data set's verified files, or None if that needs a download."""
    official = replace(OFFICIAL[name], mirrors=())
    roots = [root.absolute() for root in (*folders, official.installed) if root]
    try:
        return FileSearch(name, official, scratch.absolute() / name, roots).gather()
    except InputError:
        return None


@dataclass
class FileSearch:
    """This search gathers a data set's files in `folder`, from there, the `roots` or a mirror."""

    name: str
    official: Official
    folder: Path
    roots: list[Path]
    failures: list[str] = field(default_factory=list)
    """Each copy or mirror that was tried in vain is listed with the reason."""

    def gather(self) -> Path:
        """Return the folder that a reader is to read."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder.with_name(f".{self.name}.lock")):  # studies may share a data set
            source = self._gather_under_lock()
            self._remove_leftovers()
        return source

    def _gather_under_lock(self) -> Path:
        missing = [file for file in self.official.downloads if not self._find_on_disk(file)]
        if missing:
            pickles = self._find_pickles()
            if pickles:
                return pickles
        for file in missing:
            self._download(file.name, partial(self._unpack, file))
        photographs = self.official.photographs
        if photographs and not self._find_photographs(photographs):
            self._download(photographs.name, partial(self._keep_photographs, photographs))
        return self.folder

    def _remove_leftovers(self) -> None:
        """Remove the scratch files and the parts of downloads that earlier processes left."""
        for pattern in (".[0-9]*", ".part-*"):
            for leftover in list(self.folder.glob(pattern)):
                leftover.unlink()

    def _find_on_disk(self, file: Download) -> bool:
        """Link or unpack a published file's members, and return whether all were found."""
        loose_members = []
        for name, pin in file.members.items():
            path = self._first_good_copy(name, partial(check_checksum, pin))
            if path:
                loose_members.append(path)
        if len(loose_members) == len(file.members):
            for path in loose_members:
                self._link(path)
            return True
        is_archive = file.name not in file.members
        if not is_archive:
            return False
        return self._first_good_copy(file.name, partial(self._unpack, file)) is not None

    def _find_photographs(self, pinned: Photographs) -> bool:
        """Link the photographs, zipped or not, and return whether they were found."""
        for name in (pinned.name, pinned.folder):
            path = self._first_good_copy(name, partial(check_photographs, pinned))
            if path:
                self._link(path)
                return True
        return False

    def _find_pickles(self) -> Path | None:
        """Return a folder of CIFAR as torchvision keeps it, verified by torchvision's own sums."""
        has_a_copy = any(any(self._copies_of(name)) for name in self.official.pickles)
        if not has_a_copy:
            return None
        from torchvision import datasets  # takes seconds, so only once there is a use for it

        dataset = getattr(datasets, self.name.upper())

        def check_folder(folder: Path) -> None:
            meta = (dataset.meta["filename"], dataset.meta["md5"])
            for name, md5 in [*dataset.train_list, *dataset.test_list, meta]:
                check_checksum(f"md5:{md5}", folder / name)

        def unpack(archive: Path) -> None:
            check_checksum(f"md5:{dataset.tgz_md5}", archive)
            datasets.utils.extract_archive(archive, self.folder)

        folder_name, archive_name = self.official.pickles
        unpacked = self._first_good_copy(folder_name, check_folder)
        if unpacked:
            return unpacked
        if self._first_good_copy(archive_name, unpack):
            return self.folder / folder_name
        return None

    def _download(self, name: str, accept: Accept) -> None:
        """Try each mirror in turn. If none has a good copy, tell the user all that was tried."""
        for mirror in self.official.mirrors:
            try:
                return self._download_from(mirror, name, accept)
            except (OSError, *DAMAGE_ERRORS) as error:
                self._note_failure(mirror + name, error)
        failures = "".join(f"  {failure}\n" for failure in self.failures)
        raise InputError(
            f"{TITLES[self.name]} needs {name}, and no good copy could be had:\n{failures}"
            f"Download it by hand, and put it in your `data_dir` or in {self.folder}.\n"
            f"For files that are not the official ones, use `dataset: {{format: {self.name}, "
            "path: FOLDER}`."
        )

    def _download_from(self, mirror: str, name: str, accept: Accept) -> None:
        # Each mirror has a part of its own, as they may pack the same content in other bytes.
        mirror_id = hashlib.sha256(mirror.encode()).hexdigest()[:8]
        part = self.folder / f".part-{mirror_id}-{name}"
        is_resumed = part.exists()
        complete_download(mirror + name, part)
        try:
            accept(part)
        except DAMAGE_ERRORS:
            part.unlink()
            if not is_resumed:
                raise
            self._download_from(mirror, name, accept)  # the file may have changed in between
        part.unlink(missing_ok=True)

    def _unpack(self, file: Download, archive: Path) -> None:
        """Take the file's members out of a copy of it, and keep each one whose sum is right."""
        still_wanted = dict(file.members)
        for name, content in members(archive, known_as=file.name):
            if name not in still_wanted:
                continue
            pin = still_wanted.pop(name)
            with written_whole(self.folder / name) as scratch:
                with scratch.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
                check_checksum(pin, scratch, name)
        if still_wanted:
            raise ValueError(f"it lacks {', '.join(still_wanted)}")

    def _keep_photographs(self, pinned: Photographs, archive: Path) -> None:
        check_photographs(pinned, archive)
        archive.replace(self.folder / pinned.name)

    def _copies_of(self, name: str) -> Iterator[Path]:
        """Yield each file or folder of this name, in the order in which they are to be tried."""
        for root in (self.folder, *self.roots):
            for depth in range(MOST_FOLDERS_DOWN + 1):
                paths = sorted(root.glob("*/" * depth + name))
                yield from filter(Path.exists, paths)

    def _first_good_copy(self, name: str, accept: Accept) -> Path | None:
        for path in self._copies_of(name):
            try:
                accept(path)
                return path
            except (OSError, *DAMAGE_ERRORS) as error:
                self._note_failure(path, error)
                if path.parent == self.folder and path.is_symlink():
                    path.unlink()  # or a reader might prefer it to the good copy
        return None

    def _link(self, path: Path) -> None:
        """Give the folder a link to a file that lies elsewhere."""
        if path.parent != self.folder:
            scratch = self.folder / f".{os.getpid()}.{path.name}"
            scratch.symlink_to(path.resolve())
            scratch.replace(self.folder / path.name)

    def _note_failure(self, source: Path | str, error: Exception) -> None:
        """Warn of a copy or a URL that failed. A full disk ends the search, as all others would."""
        if is_disk_full(error):
            raise InputError(
                f"The disk that holds {self.folder} is full. What has been downloaded is kept: "
                "free some space and run the same command again."
            ) from error
        failure = f"{source}: {error}"
        self.failures.append(failure)
        log.warning("Not using %s", failure)
