"""What each file of a results folder was made from, so that a change to either is noticed."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from fedrepro.analysis.index import SUFFIXES, read_index
from fedrepro.errors import InputError
from fedrepro.files import checksum, write_json
from fedrepro.paths import PACKAGE
from fedrepro.store.cache import optional
from fedrepro.store.folder import details_file, scores_file


def files_of(folder: Path, stage: str, name: str = "") -> list[Path]:
    """Those that a stage writes. `name` singles out a table or a figure."""
    if stage == "report":
        return [folder / "report.html"]
    if stage == "collect":
        keys = optional(folder / "records.json")
        by_run = (file(folder, key) for key in keys for file in (details_file, scores_file))
        return [folder / "runs.csv", folder / "rounds.csv", *by_run]
    names = [name] if name else []
    with suppress(InputError):
        names = names or [entry["name"] for entry in read_index(folder / stage)]
    files = [folder / stage / f"{each}{suffix}" for each in names for suffix in SUFFIXES[stage]]
    return files if name else [folder / stage / "index.json", *files]


def joint_checksum(paths: Iterable[Path]) -> str:
    sums = (checksum(path) if path.is_file() else "missing" for path in paths)
    return sha256(" ".join(sums).encode()).hexdigest()[:16]


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / ".made.json"
        self.entries = optional(self.path)

    @cached_property
    def source(self) -> str:
        """The stored runs, and the code that presents them."""
        code = sorted(each for each in (PACKAGE / "analysis").rglob("*.*") if each.suffix != ".pyc")
        stored = (self.folder / name for name in ("manifest.json", "records.json", "runs.csv"))
        return joint_checksum([*stored, *code])

    def now(self, stage: str, name: str) -> dict[str, str]:
        return {
            str(path.relative_to(self.folder)): f"{self.source} {joint_checksum([path])}"
            for path in files_of(self.folder, stage, name)
        }

    def has(self, stage: str, name: str = "") -> bool:
        """Whether a stage's files are as it would write them now."""
        return self.now(stage, name).items() <= self.entries.items()

    def add(self, stage: str, name: str = "") -> None:
        current = {path: note for path, note in self.entries.items() if self.source in str(note)}
        self.entries = current | self.now(stage, name)
        write_json(self.path, self.entries)
