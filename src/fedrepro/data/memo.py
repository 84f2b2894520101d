"""Remember what was learnt from a user's files, for as long as they stay as they were."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fedrepro.errors import Damaged
from fedrepro.files import read_json, write_text

ENTRIES = "/files, with thumbnails"
"""It changes with what is learnt, so that a memo which lacks some of that is learnt again."""


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def memo_files(source: Path, folder: Path) -> tuple[Path, Path]:
    """All that is kept about the data at `source`: its memo, and its list of problems."""
    name = digest_of(str(source))[:16]
    return folder / f"{name}.json", folder / f"problems-{name}.txt"


class Memo:
    def __init__(self, entries: dict[str, list[Any]]) -> None:
        self.entries = entries

    def recall(self, name: str, stamp: str, learn: Callable[[], Any]) -> Any:
        """What `learn` last returned for this name and stamp. Failures are not remembered."""
        key = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:24]  # names are private
        if key not in self.entries or self.entries[key][0] != stamp:
            self.entries[key] = [stamp, learn()]
        return self.entries[key][1]


@contextmanager
def memo_of(source: Path, folder: Path) -> Iterator[Memo]:
    """The memo of the data at `source`, saved even if the block fails or is interrupted."""
    path, before = memo_files(source, folder)[0], {}
    with suppress(OSError, Damaged, KeyError):  # all of it can be learnt again
        before = read_json(path)[ENTRIES]
    memo = Memo(dict(before))
    try:
        yield memo
    finally:
        if memo.entries != before:
            write_text(path, json.dumps({ENTRIES: memo.entries}), private=True)
