"""An index in tables/ and figures/ tells our files from any that a user keeps there."""

from pathlib import Path

from fedrepro.errors import Damaged, InputError
from fedrepro.files import read_json, write_json
from fedrepro.store.upgrade.manifests import suffixes_written

IndexEntry = dict[str, str]
SUFFIXES = {"tables": [".csv", ".md", ".tex"], "figures": [".pdf", ".png", ".tex"]}


def read_index(folder: Path) -> list[IndexEntry]:
    path = folder / "index.json"
    entries = read_json(path) if path.exists() else []
    if not (
        isinstance(entries, list) and all(isinstance(e, dict) and "name" in e for e in entries)
    ):
        raise not_ours(path)
    return entries


def not_ours(path: Path) -> InputError:
    return InputError(f"fedrepro did not write {path}, and will not replace it. Move or rename it.")


class Index:
    def __init__(self, folder: Path) -> None:
        self.folder, self.suffixes, self.entries = folder, SUFFIXES[folder.name], list[IndexEntry]()
        try:
            self.earlier = read_index(folder)
            has_report = (folder.parent / "report.html").exists()
            self.lost = has_report and not (folder / "index.json").exists()
        except Damaged as error:
            print(error, "It is made again.")
            self.earlier, self.lost = [], True

    def files(self, entries: list[IndexEntry]) -> set[str]:
        return {
            entry["name"] + suffix
            for entry in entries
            for suffix in suffixes_written(entry, self.suffixes)
        }

    def add(self, entry: IndexEntry) -> None:
        """Before its files are written, or an interruption would leave them as a user's."""
        self.entries.append(entry)
        if self.lost or not (new := self.files([entry]) - self.files(self.earlier)):
            return
        for name in sorted(new):
            if (self.folder / name).exists():
                raise not_ours(self.folder / name)
        self.earlier = [each for each in self.earlier if each["name"] != entry["name"]] + [entry]
        write_json(self.folder / "index.json", self.earlier)

    def close(self, only: str = "") -> None:
        """Remove what was written earlier and no longer applies, unless `only` one was to be."""
        if only and not self.entries:
            raise InputError(f"The runs that have finished give no {self.folder / only}.")
        if only:
            return
        stale = self.files(self.earlier) - self.files(self.entries)
        for path in list(self.folder.glob("*")):
            if path.name in stale:
                path.unlink()
        write_json(self.folder / "index.json", self.entries)
