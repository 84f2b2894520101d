"""Where image files lie: in a folder or a ZIP file. Names are relative, with forward slashes."""

# ruff: noqa: PTH110, PTH112, PTH116, PTH123
# With 100,000 files, making a Path of each would take longer than all else.

import heapq
import os
import zipfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.pictures import SUFFIXES, is_image
from fedrepro.files import stamp_from
from fedrepro.privacy import closed_bits


def is_hidden(part: str) -> bool:
    return part.startswith(".") or part == "__MACOSX"


def fits(name: str, pattern: str) -> bool:
    """Whether the pattern fits the file, or any folder on its way."""
    parts, wanted = name.split("/"), pattern.removeprefix("./").strip("/").split("/")
    starts = range(len(parts) - len(wanted) + 1)
    return any(all(map(fnmatchcase, parts[start:], wanted)) for start in starts)


class Folder:
    def __init__(self, path: Path, findings: Findings, ignore: Sequence[str] = ()) -> None:
        self.path, self.ignore, self.used_patterns = path, ignore, set[str]()
        self.names: list[str] = []
        """Its images, ignored ones too."""
        self.folders: dict[Path, str] = {}
        """For each folder's real path, the prefix of the names in it."""
        self.linked: set[Path] = set()
        self.statuses: dict[tuple[int, int], os.stat_result] = {}
        self._walk(findings)
        self.names.sort()
        for pattern in ignore:
            if pattern not in self.used_patterns:
                findings.without_effect("ignore", f"no file or folder fits '{pattern}'")

    def ignores(self, name: str) -> bool:
        return any(fits(name, pattern) for pattern in self.ignore)

    def _walk(self, findings: Findings) -> None:
        """Each folder once, by its own name rather than by a link's."""
        queue = [(False, False, "", self.path.resolve())]
        while queue:
            ignored, linked, prefix, real = heapq.heappop(queue)
            if real in self.folders:
                findings.pass_over("links to a folder that is already read")
                continue
            self.folders[real] = prefix
            try:
                entries = list(os.scandir(real))
            except OSError as error:
                findings.problem(
                    "Folders that cannot be listed. Open them, or name them in `ignore`",
                    *([] if ignored else [f"{prefix or '.'}: {error.strerror}"]),
                )
                continue
            for entry in entries:
                name, is_link = prefix + entry.name, entry.is_symlink()
                self.used_patterns.update(each for each in self.ignore if fits(name, each))
                if is_hidden(entry.name):
                    findings.pass_over("hidden files and folders")
                elif os.path.isdir(entry) if is_link else entry.is_dir():
                    target = Path(os.path.realpath(entry) if is_link else entry)
                    if real.is_relative_to(target) or self.path.is_relative_to(target):
                        findings.pass_over("links to a folder that is already read")
                    else:
                        order = (self.ignores(name), linked or is_link)
                        heapq.heappush(queue, (*order, f"{name}/", target))
                elif is_image(entry.path):
                    self.names.append(name)
                    if is_link and os.path.exists(entry):
                        self.linked.add(Path(os.path.realpath(entry)).parent)
                else:
                    findings.pass_over("files that are not images")

    def read(self, name: str) -> bytes:
        with open(f"{self.path}/{name}", "rb") as file:
            return file.read()

    def stamp(self, name: str) -> str:
        status = os.stat(f"{self.path}/{name}")
        self.statuses[status.st_mode, status.st_gid] = status
        return stamp_from(status)

    def closed(self, cache: Path) -> int:
        """Once its images have been stamped."""
        used = {real for real, prefix in self.folders.items() if not self.ignores(prefix)}
        return closed_bits(self.statuses.values(), used | self.linked, cache)


class Zip:
    def __init__(self, path: Path) -> None:
        self.path, self.folders = path, dict[Path, str]()
        self.archive = zipfile.ZipFile(path)
        self.names = sorted(
            name
            for name in self.archive.namelist()
            if name.lower().endswith(SUFFIXES) and not any(map(is_hidden, name.split("/")))
        )

    def ignores(self, name: str) -> bool:
        return False

    def read(self, name: str) -> bytes:
        return self.archive.read(name)

    def stamp(self, name: str) -> str:
        entry = self.archive.getinfo(name)
        return f"{entry.file_size} {entry.CRC} {entry.header_offset}"

    def closed(self, cache: Path) -> int:
        return closed_bits([self.path.stat()], [self.path.resolve().parent], cache)


Container = Folder | Zip
