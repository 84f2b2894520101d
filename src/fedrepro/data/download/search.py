"""Put an official data set's verified files in one folder, from disk or from a mirror."""

import hashlib
import logging
import os
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from PIL import Image

from fedrepro.data.archives import DAMAGE, members
from fedrepro.data.download.official import OFFICIAL, Download, Official, Photographs
from fedrepro.data.download.transfer import complete
from fedrepro.data.spec import TITLES
from fedrepro.errors import InputError
from fedrepro.files import is_disk_full, locked, written_whole

log = logging.getLogger(__name__)


def find_or_download(name: str, data_dir: Path | None, downloads: Path) -> Path:
    """Files that lie unpacked elsewhere are linked, not copied. Only `downloads` is written to."""
    official = OFFICIAL[name]
    roots = [root.absolute() for root in (data_dir, official.installed) if root]
    return Search(name, official, downloads.absolute() / name, roots).gather()


def find(name: str, folders: list[Path], scratch: Path) -> Path | None:
    """The same with no download."""
    official = replace(OFFICIAL[name], mirrors=())
    roots = [root.absolute() for root in (*folders, official.installed) if root]
    with suppress(InputError):
        return Search(name, official, scratch.absolute() / name, roots).gather()
    return None


@dataclass
class Search:
    name: str
    official: Official
    folder: Path
    roots: list[Path]
    failures: list[str] = field(default_factory=list)

    def gather(self) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder.with_name(f".{self.name}.lock")):  # studies may share a data set
            found = self.gather_alone()
            for leftover in [*self.folder.glob(".[0-9]*"), *self.folder.glob(".part-*")]:
                leftover.unlink()
        return found

    def gather_alone(self) -> Path:
        missing = [file for file in self.official.downloads if not self.find(file)]
        if missing and (pickles := self.find_pickles()):
            return pickles
        for file in missing:
            self.download(file.name, partial(self.unpack, file))
        if (photographs := self.official.photographs) and not self.find_photographs(photographs):
            self.download(photographs.name, partial(self.keep_photographs, photographs))
        return self.folder

    def find(self, file: Download) -> bool:
        """Whether the file's members are on disk, loose or still packed."""
        loose = [self._first(name, partial(_check, pin)) for name, pin in file.members.items()]
        if all(loose):
            for path in filter(None, loose):
                self._link(path)
            return True
        packed = file.name not in file.members
        return packed and bool(self._first(file.name, partial(self.unpack, file)))

    def find_photographs(self, pinned: Photographs) -> bool:
        check = partial(_check_photographs, pinned)
        if found := self._first(pinned.name, check) or self._first(pinned.folder, check):
            self._link(found)
        return bool(found)

    def find_pickles(self) -> Path | None:
        """CIFAR as torchvision keeps it, verified by torchvision's own sums."""
        if not any(path for name in self.official.pickles for path in self._candidates(name)):
            return None
        from torchvision import datasets  # takes seconds, so only once there is a use for it

        dataset = getattr(datasets, self.name.upper())

        def check(folder: Path) -> None:
            meta = (dataset.meta["filename"], dataset.meta["md5"])
            for name, md5 in [*dataset.train_list, *dataset.test_list, meta]:
                _check(f"md5:{md5}", folder / name)

        def unpack(archive: Path) -> None:
            _check(f"md5:{dataset.tgz_md5}", archive)
            datasets.utils.extract_archive(archive, self.folder)

        folder, archive = self.official.pickles
        if found := self._first(folder, check):
            return found
        return self.folder / folder if self._first(archive, unpack) else None

    def download(self, name: str, keep: Callable[[Path], None]) -> None:
        for mirror in self.official.mirrors:
            try:
                return self.download_from(mirror, name, keep)
            except (OSError, *DAMAGE) as error:
                self._fail(mirror + name, error)
        raise InputError(
            f"{TITLES[self.name]} needs {name}, and no good copy could be had:\n"
            + "".join(f"  {failure}\n" for failure in self.failures)
            + f"Download it by hand, and put it in your `data_dir` or in {self.folder}.\n"
            + f"For files that are not the official ones, use `dataset: {{format: {self.name}, "
            + "path: FOLDER}`."
        )

    def download_from(self, mirror: str, name: str, keep: Callable[[Path], None]) -> None:
        """Each mirror has a part of its own, as they may pack the same content in other bytes."""
        part = self.folder / f".part-{hashlib.sha256(mirror.encode()).hexdigest()[:8]}-{name}"
        is_resumed = part.exists()
        complete(mirror + name, part)
        try:
            keep(part)
        except DAMAGE:
            part.unlink()
            if not is_resumed:
                raise
            self.download_from(mirror, name, keep)  # the file may have changed in between
        part.unlink(missing_ok=True)

    def unpack(self, file: Download, archive: Path) -> None:
        wanted = dict(file.members)
        for name, content in members(archive, file.name):
            if pin := wanted.pop(name, None):
                with written_whole(self.folder / name) as scratch:
                    with scratch.open("wb") as copy:
                        shutil.copyfileobj(content, copy)
                    _check(pin, scratch, name)
        if wanted:
            raise ValueError(f"it lacks {', '.join(wanted)}")

    def keep_photographs(self, pinned: Photographs, archive: Path) -> None:
        _check_photographs(pinned, archive)
        archive.replace(self.folder / pinned.name)

    def _candidates(self, name: str) -> Iterator[Path]:
        """Two folders down is deep enough for torchvision's and the publishers' layouts."""
        for root in (self.folder, *self.roots):
            for depth in range(3):
                yield from (p for p in sorted(root.glob("*/" * depth + name)) if p.exists())

    def _first(self, name: str, accept: Callable[[Path], None]) -> Path | None:
        for path in self._candidates(name):
            try:
                accept(path)
                return path
            except (OSError, *DAMAGE) as error:
                self._fail(path, error)
                if path.parent == self.folder and path.is_symlink():
                    path.unlink()  # or a reader might prefer it to the good copy
        return None

    def _link(self, path: Path) -> None:
        if path.parent != self.folder:
            scratch = self.folder / f".{os.getpid()}.{path.name}"
            scratch.symlink_to(path.resolve())
            scratch.replace(self.folder / path.name)

    def _fail(self, place: Path | str, error: Exception) -> None:
        if is_disk_full(error):
            raise InputError(
                f"The disk that holds {self.folder} is full. What has been downloaded is kept: "
                "free some space and run the same command again."
            ) from error
        self.failures.append(f"{place}: {error}")
        log.warning("Not using %s", self.failures[-1])


def _check(pin: str, path: Path, name: str = "") -> None:
    algorithm, expected = pin.split(":")
    with path.open("rb") as file:
        found = hashlib.file_digest(file, algorithm).hexdigest()
    if found != expected:
        raise ValueError(f"{name or path.name} does not have the official checksum")


def _check_photographs(pinned: Photographs, path: Path) -> None:
    expected = {pinned.pattern.format(number) for number in pinned.numbers}
    if path.is_dir():
        present = {file.name for file in path.iterdir()}
    elif (size := path.stat().st_size) != pinned.zip_bytes:
        raise ValueError(f"it has {size:,} bytes, not {pinned.zip_bytes:,}")
    else:
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} in it is damaged")
            present = {Path(name).name for name in archive.namelist()}
    if missing := expected - present:
        raise ValueError(f"it lacks {len(missing):,} of the {len(expected):,} images")
    for name in sorted(expected) if path.is_dir() else ():
        with Image.open(path / name) as image:
            if image.size != pinned.size:
                raise ValueError(f"{name} has been resized")
