"""An index in tables/ and figures/ tells our files from any that a user keeps there."""

from pathlib import Path

from fedrepro.files import read_json, write_json

Entry = dict[str, str]


def read_index(folder: Path) -> list[Entry]:
    path = folder / "index.json"
    entries: list[Entry] = read_json(path) if path.exists() else []
    return entries


def replace_index(folder: Path, entries: list[Entry], suffixes: list[str]) -> None:
    """Record what has just been written, and remove what an earlier call wrote beyond it."""
    stale = {entry["name"] for entry in read_index(folder)} - {entry["name"] for entry in entries}
    for path in list(folder.glob("*")):
        if path.stem in stale and path.suffix in suffixes:
            path.unlink()
    write_json(folder / "index.json", entries)
