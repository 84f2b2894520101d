"""A user's own images: in class folders, or listed in a table."""

import unicodedata
from pathlib import Path

from fedrepro.data.listing import SIDES, Entry
from fedrepro.data.pictures import PictureReader
from fedrepro.data.problems import Problems
from fedrepro.data.spec import DataSpec
from fedrepro.data.stores import Folder, Store, is_hidden
from fedrepro.data.table import parse_table
from fedrepro.data.tabled import list_table
from fedrepro.errors import InputError


def list_images(spec: DataSpec, source: Path, problems: Problems) -> tuple[Store, list[Entry]]:
    store = Folder(source)
    if spec.table is None:
        return store, _list_class_folders(store, problems)
    try:
        data = spec.table.read_bytes()
    except OSError as error:
        raise InputError(f"dataset.table: cannot read {spec.table}: {error.strerror}.") from error
    table = parse_table(spec.table.name, data, spec.columns.file)
    skip = spec.missing_images == "skip"
    return store, list_table(table, spec.columns, store, problems, skip_missing=skip)


def _list_class_folders(store: Folder, problems: Problems) -> list[Entry]:
    tops = _folders(store.path)
    sides = [top for top in tops if top.name.lower() in SIDES]
    # One of a data set's classes may well be trains.
    if len(sides) == 1 and not _folders(sides[0]):
        sides = []
    if sides:
        problems.add(
            "Folders beside train/ or test/. Move them into one of the two, or out of the way",
            *(top.name for top in tops if top not in sides),
        )
    depth = 2 if sides else 1
    entries = []
    for name in store.names():
        parts = unicodedata.normalize("NFC", name).split("/")
        if len(parts) <= depth:
            problems.add("Images outside any class folder. Move them, or give a `table`", name)
        elif not sides:
            entries.append(Entry(name, parts[0]))
        elif side := SIDES.get(parts[0].lower()):
            entries.append(Entry(name, parts[1], side if len(sides) > 1 else ""))
    filled = {entry.label for entry in entries}
    classes = [folder for side in sides for folder in _folders(side)] if sides else tops
    problems.add(
        "Class folders with no images. Fill or remove them",
        *(str(c) for c in classes if unicodedata.normalize("NFC", c.name) not in filled),
    )
    return entries


def _folders(parent: Path) -> list[Path]:
    return sorted(path for path in parent.iterdir() if path.is_dir() and not is_hidden(path.name))


READER = PictureReader(list_images)
