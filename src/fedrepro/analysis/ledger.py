"""Notes what each output of a results folder was made from, so that a change to either is seen.

Snakemake goes by dates, which show neither an edited table nor a return to earlier settings.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fedrepro.analysis.index import SUFFIXES, read_index
from fedrepro.analysis.toolchain import code_in, drawing_tools, software
from fedrepro.errors import InputError
from fedrepro.files import checksum, optional, write_json
from fedrepro.paths import PACKAGE
from fedrepro.store.folder import ENDED, UNFINISHED, ResultsFolder, is_published
from fedrepro.store.integrity import checksum_of
from fedrepro.store.record import INVENTORY

STAGES = ("collect", "tables", "figures", "report")
SUMMARY = ".summary.txt"
"""The main tables, as a command prints them at its end."""


def files_of(folder: Path, stage: str, name: str = "") -> list[Path]:
    """Return the outputs of a stage. `name` singles out a table or a figure."""
    if stage == "report":
        return [folder / "report.html", folder / SUMMARY]
    if stage == "collect":
        rounds = "rounds.csv.gz" if is_published(folder) else "rounds.csv"
        return [folder / "runs.csv", folder / rounds, folder / "unfinished-rounds.csv"]
    if name:
        return [folder / stage / f"{name}{suffix}" for suffix in SUFFIXES[stage]]
    files = [folder / stage / "index.json"]
    with suppress(InputError):
        for entry in read_index(folder / stage):
            files += files_of(folder, stage, entry["name"])
    return files


def digest_of(words: Iterable[str]) -> str:
    return checksum_of(" ".join(words).encode(errors="replace"))[:16]


def joint_checksum(paths: Iterable[Path]) -> str:
    return digest_of(checksum(path) if path.is_file() else "missing" for path in paths)


def source_of(folder: Path) -> str:
    """Return a digest of the stored runs, and of the code that presents them."""
    held = ResultsFolder(folder)
    stored = [folder / "manifest.json", folder / INVENTORY]
    stored += held.files(ENDED) + held.files(UNFINISHED)
    return joint_checksum([*stored, *code_in(PACKAGE / "analysis")])


class Ledger:
    """An output's note has three digests: of its source, of itself, and of its toolchain.

    Open it before reading the runs. If they change meanwhile, the outputs are then out of date.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / ".made.json"
        self.entries = optional(self.path)
        self.source = source_of(folder)

    @cached_property
    def software(self) -> str:
        return digest_of(software())

    def toolchain(self, stage: str) -> str:
        parts = [self.software]
        if stage == "figures":
            parts += drawing_tools()
        if stage == "report":  # which holds a copy of each figure
            parts.append(joint_checksum(files_of(self.folder, "figures")))
        return digest_of(parts)

    def notes(self, stage: str, name: str = "", toolchain: str = "") -> dict[str, str]:
        notes = {}
        for path in files_of(self.folder, stage, name):
            note = f"{self.source} {joint_checksum([path])} {toolchain}"
            notes[str(path.relative_to(self.folder))] = note
        return notes

    def has(self, stage: str, name: str = "") -> bool:
        """Whether a stage's files are of these runs and unedited, whichever toolchain made them.

        Snakemake asks this, as its jobs may run in another environment than its own.
        """
        notes = self.notes(stage, name).items()
        return all(str(self.entries.get(path)).startswith(note) for path, note in notes)

    def would_repeat(self, stage: str) -> bool:
        """Whether a stage's files are as this very process would write them."""
        return self.notes(stage, toolchain=self.toolchain(stage)).items() <= self.entries.items()

    def add(self, stage: str, name: str = "") -> None:
        current = {path: note for path, note in self.entries.items() if self.source in str(note)}
        self.entries = current | self.notes(stage, name, self.toolchain(stage))
        write_json(self.path, self.entries)
