"""Where image files lie: in a folder or a ZIP file. Names are relative, with forward slashes."""

import os
import zipfile
from pathlib import Path, PurePosixPath

from fedrepro.files import stamp_of

# The last two are listed so that they are refused by name, where others are passed over.
SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"),
    *(".ppm", ".pgm", ".heic", ".dcm"),
}


def is_hidden(part: str) -> bool:
    return part.startswith(".") or part == "__MACOSX"


def _is_image(name: str) -> bool:
    path = PurePosixPath(name)
    return path.suffix.lower() in SUFFIXES and not any(map(is_hidden, path.parts))


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def names(self) -> list[str]:
        found: list[str] = []
        for parent, folders, files in os.walk(self.path, followlinks=True):
            folders[:] = [folder for folder in folders if not is_hidden(folder)]
            inside = Path(parent).relative_to(self.path)
            found += filter(_is_image, ((inside / file).as_posix() for file in files))
        return sorted(found)

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def stamp(self, name: str) -> str:
        return stamp_of(self.path / name)


class Zip:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.archive = zipfile.ZipFile(path)

    def names(self) -> list[str]:
        return sorted(filter(_is_image, self.archive.namelist()))

    def read(self, name: str) -> bytes:
        return self.archive.read(name)

    def stamp(self, name: str) -> str:
        entry = self.archive.getinfo(name)
        return f"{entry.file_size} {entry.CRC}"


Store = Folder | Zip
