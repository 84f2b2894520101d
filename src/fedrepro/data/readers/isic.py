"""ISIC 2018, task 3: JPEGs, a one-hot table of diagnoses and a table of lesions, zipped or not."""

import zipfile
from dataclasses import replace
from pathlib import Path, PurePosixPath

from fedrepro.data.archives import DAMAGE, members
from fedrepro.data.listing import Entry
from fedrepro.data.pictures import PictureReader
from fedrepro.data.problems import Problems
from fedrepro.data.spec import Columns, DataSpec
from fedrepro.data.stores import Folder, Store, Zip
from fedrepro.data.table import Table, parse_table
from fedrepro.data.tabled import list_table
from fedrepro.errors import InputError

IMAGES = "ISIC2018_Task3_Training_Input"
DIAGNOSES = "ISIC2018_Task3_Training_GroundTruth"
LESIONS = "ISIC2018_Task3_Training_LesionGroupings"


def list_images(spec: DataSpec, source: Path, problems: Problems) -> tuple[Store, list[Entry]]:
    """Unofficial files may be a part: the tables are cut down to the images that are there."""
    store = _store(source)

    def listed(stem: str, columns: Columns) -> list[Entry]:
        table = _table(source, stem)
        return list_table(table, columns, store, problems, skip_missing=not spec.name)

    entries = listed(DIAGNOSES, Columns(file="image"))
    if spec.split_by == "lesion":
        lesions = {
            e.name: e.label for e in listed(LESIONS, Columns(file="image", label="lesion_id"))
        }
        entries = [replace(entry, group=lesions.get(entry.name, "")) for entry in entries]
        problems.add(
            f"Images with no lesion in {LESIONS}.csv. Add them",
            *(PurePosixPath(entry.name).name for entry in entries if not entry.group),
        )
    return store, entries


def _store(source: Path) -> Store:
    archive = source / f"{IMAGES}.zip"
    if archive.exists():
        if not zipfile.is_zipfile(archive):
            raise InputError(f"{archive} is not a whole ZIP file. Replace it.")
        return Zip(archive)
    if (source / IMAGES).is_dir():
        return Folder(source / IMAGES)
    raise InputError(f"{source} lacks the folder {IMAGES}, or {archive.name}.")


def _table(source: Path, stem: str) -> Table:
    name = f"{stem}.csv"
    for path in filter(Path.exists, (source / name, source / stem / name, source / f"{stem}.zip")):
        try:
            for member, content in members(path):
                if member == name:
                    return parse_table(name, content.read(), "image")
        except DAMAGE as error:
            raise InputError(f"{path} is damaged: {error}. Replace it.") from error
    raise InputError(f"{source} lacks {name}.")


READER = PictureReader(list_images)
