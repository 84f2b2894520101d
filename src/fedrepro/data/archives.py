"""Take named files out of an archive. No path inside the archive is ever written to."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

DAMAGE = (ValueError, EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile)


def members(archive: Path, known_as: str = "") -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    """Each plain file's base name and content. A damaged archive raises one of DAMAGE."""
    own = PurePosixPath(known_as or archive.name)
    if own.name.endswith(".tar.gz"):
        with tarfile.open(archive) as tar:
            for entry in tar:
                if entry.isfile() and (content := tar.extractfile(entry)):
                    yield PurePosixPath(entry.name).name, content
    elif own.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for name in zipped.namelist():
                with zipped.open(name) as content:
                    yield PurePosixPath(name).name, content
    elif own.suffix == ".gz":
        with gzip.open(archive) as unzipped:
            yield own.stem, unzipped
    else:
        with archive.open("rb") as content:
            yield own.name, content
