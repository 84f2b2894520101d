"""Finds and reads the image files in a container, which is a folder or a ZIP file.

An image's name is its path within the container, with forward slashes. A folder's prefix is what
the names in it start with, such as `train/cat/`.
"""

# ruff: noqa: PTH110, PTH112, PTH116, PTH123
# With 100,000 files, making a Path of each would take longer than all else.

import heapq
import os
import zipfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.pictures import IMAGE_SUFFIXES, is_image
from fedrepro.files import stamp_from
from fedrepro.privacy import permissions_to_deny

ALREADY_READ = "links to a folder that is already read"


def is_hidden(part: str) -> bool:
    """Return whether a file or folder of this name is one that systems keep out of sight."""
    return part.startswith(".") or part == "__MACOSX"


def fits(name: str, pattern: str) -> bool:
    """Return whether the pattern fits the file, or any folder on the way to it."""
    parts = name.split("/")
    pattern_parts = pattern.removeprefix("./").strip("/").split("/")
    for start in range(len(parts) - len(pattern_parts) + 1):
        if all(map(fnmatchcase, parts[start:], pattern_parts)):
            return True
    return False


class QueuedFolder(NamedTuple):
    """A queued folder is still to be listed.

    Several ways may lead to one folder, and only the first counts. So these fields are in an order
    that sorts a way which is ignored, or which goes through a link, after one that is not.
    """

    is_ignored: bool
    is_linked: bool
    prefix: str
    real_path: Path


class FolderContainer:
    """This container is a folder on disk, with all the folders below it."""

    def __init__(self, path: Path, findings: Findings, ignore: Sequence[str] = ()) -> None:
        self.path = path
        self.ignore = ignore
        self.names: list[str] = []
        """The names cover all the images, even those that are ignored."""
        self.prefixes: dict[Path, str] = {}
        """Each folder's prefix is listed by the folder's real path."""
        self._used_patterns: set[str] = set()
        self._folders_of_linked_images: set[Path] = set()
        self._statuses: dict[tuple[int, int], os.stat_result] = {}
        """One stamped image's status is kept for each mode and group of users."""

        self._walk(findings)
        self.names.sort()
        for pattern in ignore:
            if pattern not in self._used_patterns:
                findings.add_needless_setting("ignore", f"no file or folder fits '{pattern}'")

    def ignores(self, name: str) -> bool:
        """Return whether the user's setting `ignore` leaves out this file or folder."""
        return any(fits(name, pattern) for pattern in self.ignore)

    def read(self, name: str) -> bytes:
        with open(f"{self.path}/{name}", "rb") as file:
            return file.read()

    def stamp(self, name: str) -> str:
        """Return a text that changes whenever the image does, and note who may read the image."""
        status = os.stat(f"{self.path}/{name}")
        self._statuses[status.st_mode, status.st_gid] = status
        return stamp_from(status)

    def denied_permissions(self, cache: Path) -> int:
        """Return the permissions that a copy in `cache` of the stamped images must lack."""
        used = {path for path, prefix in self.prefixes.items() if not self.ignores(prefix)}
        return permissions_to_deny(
            self._statuses.values(), used | self._folders_of_linked_images, cache
        )

    def _walk(self, findings: Findings) -> None:
        """List each folder once, under its own name rather than a link's."""
        top = QueuedFolder(
            is_ignored=False, is_linked=False, prefix="", real_path=self.path.resolve()
        )
        queue = [top]
        while queue:
            folder = heapq.heappop(queue)
            if folder.real_path in self.prefixes:
                findings.pass_over(ALREADY_READ)
                continue
            self.prefixes[folder.real_path] = folder.prefix
            for subfolder in self._list(folder, findings):
                heapq.heappush(queue, subfolder)

    def _list(self, folder: QueuedFolder, findings: Findings) -> list[QueuedFolder]:
        """Note the images that lie directly in a folder, and return its subfolders."""
        subfolders = []
        for child in _children_of(folder, findings):
            name = folder.prefix + child.name
            is_link = child.is_symlink()
            for pattern in self.ignore:
                if fits(name, pattern):
                    self._used_patterns.add(pattern)
            if is_hidden(child.name):
                findings.pass_over("hidden files and folders")
            elif _is_folder(child, is_link):
                target = Path(os.path.realpath(child)) if is_link else Path(child)
                if folder.real_path.is_relative_to(target) or self.path.is_relative_to(target):
                    findings.pass_over(ALREADY_READ)
                    continue
                is_linked = folder.is_linked or is_link
                subfolders.append(QueuedFolder(self.ignores(name), is_linked, f"{name}/", target))
            elif is_image(child.path):
                self.names.append(name)
                if is_link and os.path.exists(child):
                    self._folders_of_linked_images.add(Path(os.path.realpath(child)).parent)
            else:
                findings.pass_over("files that are not images")
        return subfolders


def _children_of(folder: QueuedFolder, findings: Findings) -> list[os.DirEntry[str]]:
    """Return what is in a folder, or nothing if it cannot be listed."""
    try:
        return list(os.scandir(folder.real_path))
    except OSError as error:
        if not folder.is_ignored:
            findings.add_problem(
                "Folders that cannot be listed. Open them, or name them in `ignore`",
                f"{folder.prefix or '.'}: {error.strerror}",
            )
        return []


def _is_folder(child: os.DirEntry[str], is_link: bool) -> bool:
    if is_link:
        return os.path.isdir(child)  # unlike `is_dir`, it raises nothing if the link is bad
    return child.is_dir()


class ZipContainer:
    """This container is a ZIP file. It has the methods of a folder, and ignores nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.archive = zipfile.ZipFile(path)
        self.names = sorted(filter(_is_visible_image, self.archive.namelist()))
        self.prefixes: dict[Path, str] = {}

    def ignores(self, name: str) -> bool:
        return False

    def read(self, name: str) -> bytes:
        return self.archive.read(name)

    def stamp(self, name: str) -> str:
        member = self.archive.getinfo(name)
        return f"{member.file_size} {member.CRC} {member.header_offset}"

    def denied_permissions(self, cache: Path) -> int:
        return permissions_to_deny([self.path.stat()], [self.path.resolve().parent], cache)


def _is_visible_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES) and not any(map(is_hidden, name.split("/")))


Container = FolderContainer | ZipContainer
