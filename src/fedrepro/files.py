"""Files are written whole, then renamed, so that no reader ever sees half of one."""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from fedrepro.errors import Damaged


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait out any other process that holds this lock."""
    from filelock import FileLock  # slow to import, and reading results needs none

    path.touch()  # fails if the folder is not ours to write in
    with ExitStack() as holding:
        # Some cluster file systems have no locks. A soft one would outlive a killed job.
        with suppress(OSError):
            holding.enter_context(FileLock(path, fallback_to_soft=False))
        yield


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    """Write a file whole. Only its owner can read a private one."""
    with written_whole(path) as scratch:
        scratch.touch(0o600 if private else 0o666)
        scratch.write_text(text, encoding="utf-8")


def update_bytes(path: Path, content: bytes) -> None:
    """Write a file, unless it has this content already. It then keeps its date."""
    if not path.exists() or path.read_bytes() != content:
        with written_whole(path) as scratch:
            scratch.write_bytes(content)


def update_text(path: Path, text: str) -> None:
    """Write a file, unless it has this text already."""
    update_bytes(path, text.encode())


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """Write an .npz file. `np.savez_compressed` would take an array named `file` for the path."""
    import numpy as np  # slow to import, and --help needs none

    with written_whole(path) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise Damaged(path) from error


def read_optional_json(path: Path) -> dict[str, Any]:
    """Read a JSON file that can be done without. A missing or damaged one counts as empty."""
    with suppress(Damaged, FileNotFoundError):  # a running job may have just removed it
        if path.is_file():
            content = read_json(path)
            if isinstance(content, dict):
                return content
    return {}


def copy_file(source: Path, target: Path) -> None:
    with written_whole(target) as scratch:
        shutil.copyfile(source, scratch)


def stamp_of(path: Path) -> str:
    """Return a text that changes whenever the file's content does, without reading the file."""
    return stamp_from(path.stat())


def stamp_from(status: os.stat_result) -> str:
    """Return a file's stamp. A copy can keep the size and mtime, but not the ctime and inode."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def checksum(path: Path) -> str:
    """Return a file's SHA-256. The file is read again only if its stamp has changed."""
    return _checksum(path.absolute(), stamp_of(path))


@cache
def _checksum(path: Path, stamp: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
