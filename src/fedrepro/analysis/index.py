"""An index in tables/ and figures/ tells our files from any that a user keeps there."""

from pathlib import Path

from fedrepro.errors import Damaged, InputError
from fedrepro.files import read_json, write_json

IndexEntry = dict[str, str]


def read_index(folder: Path) -> list[IndexEntry]:
    path = folder / "index.json"
    entries = read_json(path) if path.exists() else []
    if not (
        isinstance(entries, list) and all(isinstance(e, dict) and "name" in e for e in entries)
    ):
        raise not_ours(path)
    return entries


def has_cut_output(folder: Path) -> bool:
    """Whether a results folder's report is cut short, or one of its tables or figures is empty."""
    page, folders = folder / "report.html", (folder / "tables", folder / "figures")
    if page.exists() and not page.read_bytes().rstrip().endswith(b"</html>"):
        return True
    try:
        stems = {each / entry["name"] for each in folders for entry in read_index(each)}
    except Damaged:
        return True
    ours = (path for path in folder.glob("*/*.*") if path.with_suffix("") in stems)
    return any(not path.stat().st_size for path in ours)


def not_ours(path: Path) -> InputError:
    return InputError(f"fedrepro did not write {path}, and will not replace it. Move or rename it.")


class Index:
    def __init__(self, folder: Path, suffixes: list[str]) -> None:
        self.folder, self.suffixes, self.entries = folder, suffixes, list[IndexEntry]()
        try:
            self.earlier = read_index(folder)
            has_report = (folder.parent / "report.html").exists()
            self.lost = has_report and not (folder / "index.json").exists()
        except Damaged as error:
            print(error, "It is made again.")
            self.earlier, self.lost = [], True

    def add(self, entry: IndexEntry) -> None:
        """Before its files are written, or an interruption would leave them as a user's."""
        self.entries.append(entry)
        if self.lost or any(each["name"] == entry["name"] for each in self.earlier):
            return
        for suffix in self.suffixes:
            if (path := self.folder / f"{entry['name']}{suffix}").exists():
                raise not_ours(path)
        self.earlier.append(entry)
        write_json(self.folder / "index.json", self.earlier)

    def close(self) -> None:
        """Remove what was written earlier and no longer applies."""
        stale = {each["name"] for each in self.earlier} - {each["name"] for each in self.entries}
        for path in list(self.folder.glob("*")):
            if path.stem in stale and path.suffix in self.suffixes:
                path.unlink()
        write_json(self.folder / "index.json", self.entries)
