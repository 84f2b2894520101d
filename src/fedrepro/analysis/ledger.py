"""Notes what each output of a results folder was made from, so that a change to either is seen.

Snakemake goes by dates, which show neither an edited table nor a return to earlier settings.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fedrepro.analysis.index import INDEX, SUFFIXES, read_index
from fedrepro.analysis.toolchain import code_in, drawing_tools, software
from fedrepro.errors import InputError
from fedrepro.files import checksum, read_optional_json, write_json
from fedrepro.paths import PACKAGE
from fedrepro.store.folder import ENDED, UNFINISHED, ResultsFolder, is_published
from fedrepro.store.integrity import checksum_of
from fedrepro.store.record import INVENTORY

STAGES = ("collect", "tables", "figures", "report")
SUMMARY = ".summary.txt"
"""This file has the main tables, as a command prints them at its end."""


def outputs_of(folder: Path, stage: str, name: str = "") -> list[Path]:
    """Return the outputs of a stage. `name` singles out a table or a figure."""
    if stage == "report":
        return [folder / "report.html", folder / SUMMARY]
    if stage == "collect":
        rounds = "rounds.csv.gz" if is_published(folder) else "rounds.csv"
        return [folder / "runs.csv", folder / rounds, folder / "unfinished-rounds.csv"]
    if name:
        return [folder / stage / f"{name}{suffix}" for suffix in SUFFIXES[stage]]
    files = [folder / stage / INDEX]
    with suppress(InputError):
        for entry in read_index(folder / stage):
            files += outputs_of(folder, stage, entry["name"])
    return files


def digest_of(words: Iterable[str]) -> str:
    return checksum_of(" ".join(words).encode(errors="replace"))[:16]


def digest_of_files(paths: Iterable[Path]) -> str:
    return digest_of(map(checksum_if_present, paths))


def checksum_if_present(path: Path) -> str:
    return checksum(path) if path.is_file() else "missing"


def digest_of_source(folder: Path) -> str:
    """Return a digest of the stored runs, and of the code that presents them."""
    results = ResultsFolder(folder)
    runs = results.files(ENDED) + results.files(UNFINISHED)
    code = code_in(PACKAGE / "analysis")
    return digest_of_files([folder / "manifest.json", folder / INVENTORY, *runs, *code])


class Ledger:
    """A ledger has a note for each output, of three digests: its source, itself and its toolchain.

    Open it before reading the runs. If they change meanwhile, the outputs are then out of date.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / ".made.json"
        self.stored_notes = read_optional_json(self.path)
        self.source = digest_of_source(folder)

    def vouches_for(self, stage: str, name: str = "") -> bool:
        """Return whether a stage's files are of these runs and unedited, by whichever toolchain.

        Snakemake asks this, as its jobs may run in another environment than its own.
        """
        for path, note_without_toolchain in self.current_notes(stage, name, toolchain="").items():
            stored_note = str(self.stored_notes.get(path))
            if not stored_note.startswith(note_without_toolchain):
                return False
        return True

    def would_repeat(self, stage: str) -> bool:
        """Return whether a stage's files are as this very process would write them."""
        notes = self.current_notes(stage, name="", toolchain=self.digest_of_toolchain(stage))
        return all(self.stored_notes.get(path) == note for path, note in notes.items())

    def add(self, stage: str, name: str = "") -> None:
        """Note the files that a stage has just written, and forget those of another source."""
        kept = {path: note for path, note in self.stored_notes.items() if self.source in str(note)}
        self.stored_notes = kept | self.current_notes(stage, name, self.digest_of_toolchain(stage))
        write_json(self.path, self.stored_notes)

    def current_notes(self, stage: str, name: str, toolchain: str) -> dict[str, str]:
        """Return the notes that a stage's files would get now, by their paths in the folder."""
        notes = {}
        for path in outputs_of(self.folder, stage, name):
            note = f"{self.source} {digest_of_files([path])} {toolchain}"
            notes[str(path.relative_to(self.folder))] = note
        return notes

    def digest_of_toolchain(self, stage: str) -> str:
        parts = [self.digest_of_software]
        if stage == "figures":
            parts += drawing_tools()
        if stage == "report":
            # The report holds a copy of each figure.
            parts.append(digest_of_files(outputs_of(self.folder, "figures")))
        return digest_of(parts)

    @cached_property
    def digest_of_software(self) -> str:
        return digest_of(software())
