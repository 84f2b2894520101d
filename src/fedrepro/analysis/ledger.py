"""Notes what each output of a results folder was made from, so that a change to either is seen.

Snakemake goes by dates, which show neither an edited table nor a return to earlier settings.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from fedrepro.analysis.index import SUFFIXES, read_index
from fedrepro.errors import InputError
from fedrepro.files import checksum, optional, write_json
from fedrepro.paths import PACKAGE
from fedrepro.store.folder import ENDED, UNFINISHED, ResultsFolder
from fedrepro.store.record import INVENTORY

STAGES = ("collect", "tables", "figures", "report")


def files_of(folder: Path, stage: str, name: str = "") -> list[Path]:
    """Return the outputs of a stage. `name` singles out a table or a figure."""
    if stage == "report":
        return [folder / "report.html"]
    if stage == "collect":
        return [folder / "runs.csv", folder / "rounds.csv"]
    if name:
        return [folder / stage / f"{name}{suffix}" for suffix in SUFFIXES[stage]]
    files = [folder / stage / "index.json"]
    with suppress(InputError):
        for entry in read_index(folder / stage):
            files += files_of(folder, stage, entry["name"])
    return files


def joint_checksum(paths: Iterable[Path]) -> str:
    sums = (checksum(path) if path.is_file() else "missing" for path in paths)
    return sha256(" ".join(sums).encode()).hexdigest()[:16]


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / ".made.json"
        self.entries = optional(self.path)

    @cached_property
    def source(self) -> str:
        """Stands for the stored runs, and for the code that presents them."""
        held = ResultsFolder(self.folder)
        stored = [self.folder / "manifest.json", self.folder / INVENTORY]
        stored += held.files(ENDED) + held.files(UNFINISHED)
        code = sorted(each for each in (PACKAGE / "analysis").rglob("*.*") if each.suffix != ".pyc")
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
