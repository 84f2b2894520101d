"""Checks files against what is pinned of the official ones. Each check raises ValueError."""

import hashlib
import zipfile
from pathlib import Path

from PIL import Image

from fedrepro.data.download.official import Photographs


def check_checksum(pin: str, path: Path, shown_name: str = "") -> None:
    """Check a file against a pin such as `sha256:d335…`."""
    algorithm, expected = pin.split(":")
    with path.open("rb") as file:
        actual = hashlib.file_digest(file, algorithm).hexdigest()
    if actual != expected:
        raise ValueError(f"{shown_name or path.name} does not have the official checksum")


def check_photographs(pinned: Photographs, path: Path) -> None:
    """Check a folder or a ZIP file of the photographs."""
    expected = {pinned.pattern.format(number) for number in pinned.numbers}
    if path.is_dir():
        present = {file.name for file in path.iterdir()}
        _check_all_present(expected, present)
        _check_sizes(pinned, path, sorted(expected))
    else:
        _check_all_present(expected, _names_in_sound_zip(pinned, path))


def _check_all_present(expected: set[str], present: set[str]) -> None:
    missing = expected - present
    if missing:
        raise ValueError(f"it lacks {len(missing):,} of the {len(expected):,} images")


def _check_sizes(pinned: Photographs, folder: Path, names: list[str]) -> None:
    for name in names:
        with Image.open(folder / name) as image:
            if image.size != pinned.size:
                raise ValueError(f"{name} has been resized")


def _names_in_sound_zip(pinned: Photographs, path: Path) -> set[str]:
    """Check the ZIP file's length and CRCs, and return the base names of its files."""
    size = path.stat().st_size
    if size != pinned.zip_bytes:
        raise ValueError(f"it has {size:,} bytes, not {pinned.zip_bytes:,}")
    with zipfile.ZipFile(path) as archive:
        damaged = archive.testzip()
        if damaged:
            raise ValueError(f"{damaged} in it is damaged")
        return {Path(name).name for name in archive.namelist()}
