"""Remember what was learnt from a user's files, for as long as they stay as they were."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedrepro.errors import Damaged
from fedrepro.files import read_json, write_text


@dataclass(frozen=True)
class Summary:
    """What planning needs to know of a user's data."""

    digest: str
    train: int
    test: int
    unlabelled: int = 0
    clients: int | None = None
    """How many its sites make, if it has sites. One with and without labels makes two."""


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


class Memo:
    def __init__(self, entries: dict[str, list[Any]]) -> None:
        self.entries = entries

    def recall(self, name: str, stamp: str, learn: Callable[[], Any]) -> Any:
        """What `learn` last returned for this name and stamp. Failures are not remembered."""
        if name not in self.entries or self.entries[name][0] != stamp:
            self.entries[name] = [stamp, learn()]
        return self.entries[name][1]


@contextmanager
def memo_of(source: Path, folder: Path) -> Iterator[Memo]:
    """The memo of the data at `source`, saved even if the block fails or is interrupted."""
    path = folder / f"{digest_of(str(source))[:16]}.json"
    before = {}
    with suppress(FileNotFoundError, Damaged):  # all of it can be learnt again
        before = read_json(path)
    memo = Memo(dict(before))
    try:
        yield memo
    finally:
        if memo.entries != before:
            write_text(path, json.dumps(memo.entries))
