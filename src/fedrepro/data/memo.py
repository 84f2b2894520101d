"""Remembers what was learnt from a user's files, for as long as they stay as they were."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from fedrepro.errors import Damaged
from fedrepro.files import read_json, write_text

ENTRIES = "/files, with thumbnails"
"""A memo's file has this one key. Change it when more is to be learnt, to discard older memos."""


def digest_of(value: object) -> str:
    """Return the SHA-256 of a value's JSON."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


class MemoFiles(NamedTuple):
    """These files hold all that is kept about some data."""

    memo: Path
    problems: Path


def memo_files(source: Path, folder: Path) -> MemoFiles:
    """Return the paths of the memo and of the list of problems, for the data at `source`."""
    name = digest_of(str(source))[:16]
    return MemoFiles(folder / f"{name}.json", folder / f"problems-{name}.txt")


class Memo:
    """A memo keeps what was learnt of each file, with the stamp that the file had then."""

    def __init__(self, entries: dict[str, list[Any]]) -> None:
        self.entries = entries

    def recall(self, name: str, stamp: str, learn: Callable[[], Any]) -> Any:
        """Return what `learn` gave for this name and stamp, or call it. Failures are not kept."""
        key = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:24]  # names are private
        earlier_stamp, learnt = self.entries.get(key, (None, None))
        if earlier_stamp != stamp:
            learnt = learn()
            self.entries[key] = [stamp, learnt]
        return learnt


@contextmanager
def memo_of(source: Path, folder: Path) -> Iterator[Memo]:
    """Open the memo of the data at `source`, and save it even if the block fails or is stopped."""
    path = memo_files(source, folder).memo
    before = {}
    with suppress(OSError, Damaged, KeyError):  # all of it can be learnt again
        before = read_json(path)[ENTRIES]
    memo = Memo(dict(before))
    try:
        yield memo
    finally:
        if memo.entries != before:
            write_text(path, json.dumps({ENTRIES: memo.entries}), private=True)
