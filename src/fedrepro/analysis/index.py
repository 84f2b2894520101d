"""An index in tables/ and figures/ tells our files from any that a user keeps there."""

from pathlib import Path

from fedrepro.errors import Damaged, InputError
from fedrepro.files import read_json, write_json
from fedrepro.store.upgrade.manifests import suffixes_written

IndexEntry = dict[str, str]
"""An entry describes one table or figure. It has at least its `name` and its `title`."""

INDEX = "index.json"
SUFFIXES = {"tables": [".csv", ".md", ".tex"], "figures": [".pdf", ".png", ".tex"]}


def read_index(folder: Path) -> list[IndexEntry]:
    """Return the entries of a folder's index, or none if it has no index."""
    path = folder / INDEX
    if not path.exists():
        return []
    entries = read_json(path)
    if not isinstance(entries, list) or not all(map(is_entry, entries)):
        raise not_ours(path)
    return entries


def is_entry(stored: object) -> bool:
    return isinstance(stored, dict) and "name" in stored


def not_ours(path: Path) -> InputError:
    return InputError(f"fedrepro did not write {path}, and will not replace it. Move or rename it.")


class Index:
    """An index is kept up to date while its folder's files are written.

    Call `add` before writing each table or figure, and `close` after the last.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / INDEX
        self.added: list[IndexEntry] = []
        self.stored: list[IndexEntry] = []
        # Without its index, nothing tells a folder's files from a user's, so all count as ours.
        self.was_lost = (folder.parent / "report.html").exists() and not self.path.exists()
        try:
            self.stored = read_index(folder)
        except Damaged as error:
            print(error, "It is made again.")
            self.was_lost = True

    def add(self, entry: IndexEntry) -> None:
        """List an entry, and refuse it if one of its files would replace a user's.

        It is listed before its files are written, or an interruption would leave them as a user's.
        """
        self.added.append(entry)
        new_files = self.file_names([entry]) - self.file_names(self.stored)
        if self.was_lost or not new_files:
            return
        for name in sorted(new_files):
            if (self.folder / name).exists():
                raise not_ours(self.folder / name)
        others = [other for other in self.stored if other["name"] != entry["name"]]
        self.stored = [*others, entry]
        write_json(self.path, self.stored)

    def close(self, only: str = "") -> None:
        """Remove the files that no longer apply, and store the index.

        If `only` names the one table or figure that was asked for, the others stay as they are.
        """
        if only:
            if not self.added:
                raise InputError(f"The runs that have finished give no {self.folder / only}.")
            return
        stale_files = self.file_names(self.stored) - self.file_names(self.added)
        for path in list(self.folder.glob("*")):
            if path.name in stale_files:
                path.unlink()
        write_json(self.path, self.added)

    def file_names(self, entries: list[IndexEntry]) -> set[str]:
        names = set()
        for entry in entries:
            for suffix in suffixes_written(entry, SUFFIXES[self.folder.name]):
                names.add(entry["name"] + suffix)
        return names
