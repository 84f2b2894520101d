"""Takes named files out of an archive. No path inside the archive is ever written to."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

DAMAGE_ERRORS = (
    ValueError,
    EOFError,
    zlib.error,
    gzip.BadGzipFile,
    tarfile.TarError,
    zipfile.BadZipFile,
)
"""Reading a damaged archive may raise any of these errors."""


def members(archive: Path, known_as: str = "") -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    """Yield the base name and the content of each plain file in an archive.

    The archive's kind follows from its name, or from `known_as` if that is given. A file that is
    no archive is its own only member.
    """
    archive_name = PurePosixPath(known_as or archive.name)
    if archive_name.name.endswith(".tar.gz"):
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile():
                    content = tar.extractfile(member)
                    assert content is not None
                    yield PurePosixPath(member.name).name, content
    elif archive_name.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for name in zipped.namelist():
                with zipped.open(name) as content:
                    yield PurePosixPath(name).name, content
    elif archive_name.suffix == ".gz":
        with gzip.open(archive) as unzipped:
            yield archive_name.stem, unzipped
    else:
        with archive.open("rb") as content:
            yield archive_name.name, content
