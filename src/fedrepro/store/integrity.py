"""Tells whether a stored file is whole. Nothing in it is run."""

import csv
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from fedrepro.errors import Damaged
from fedrepro.files import read_json, stamp_of

Stored = dict[str, Any]
"""A stored JSON file is read as such a dict."""
CHECKSUM = "checksum"
UNREADABLE = (
    *(ValueError, TypeError, LookupError, AttributeError, EOFError, OSError, RuntimeError),
    *(csv.Error, zipfile.BadZipFile, zlib.error, SafetensorError),
)
"""Reading a damaged file may raise any of these."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any failure to make sense of a file into Damaged, which names the file."""
    try:
        yield
    except UNREADABLE as error:
        raise Damaged(path) from error


def checksum_of(content: bytes) -> str:
    return sha256(content).hexdigest()


def with_checksum(stored: Stored) -> Stored:
    """Add a checksum of the values, which does not depend on the file's layout or line endings."""
    as_read_back = json.loads(json.dumps(stored))
    canonical = json.dumps(as_read_back, sort_keys=True)
    return stored | {CHECKSUM: checksum_of(canonical.encode())}


def without_checksum(stored: Stored, path: Path) -> Stored:
    """Return the values of the file at `path`, unless one of them has been changed."""
    values = {name: value for name, value in stored.items() if name != CHECKSUM}
    if stored.get(CHECKSUM) != with_checksum(values)[CHECKSUM]:
        raise Damaged(path)
    return values


def is_whole(path: Path) -> bool:
    """Return whether a file is there, and can be opened as what its suffix says it is."""
    return path.is_file() and _is_whole(path.absolute(), stamp_of(path))


@cache
def _is_whole(path: Path, stamp: str) -> bool:
    """Open a file once for each of its states, which `stamp` stands for."""
    try:
        match path.suffix:
            case ".json":
                return isinstance(read_json(path), dict)
            case ".npy":
                np.load(path, mmap_mode="r")
            case ".npz":
                with path.open("rb") as file:
                    dict(np.load(file))  # which reads every array
            case ".safetensors":
                safe_open(path, framework="numpy")
            case ".pt":  # these are large, so their sums are checked only as they are loaded
                zipfile.ZipFile(path).close()
    except (Damaged, *UNREADABLE):
        return False
    return True
