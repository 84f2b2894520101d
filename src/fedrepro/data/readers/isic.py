"""Reads ISIC 2018, task 3: JPEGs, a one-hot table of diagnoses and a table of lesions.

Each may be zipped or not.
"""

import zipfile
from pathlib import Path, PurePosixPath

from fedrepro.data.archives import DAMAGE_ERRORS, members
from fedrepro.data.image_files.containers import Container, FolderContainer, ZipContainer
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.listing import Entry, Listing
from fedrepro.data.image_files.reader import ImageFileReader
from fedrepro.data.image_files.tables.csv_table import CsvTable, parse_table
from fedrepro.data.image_files.tables.from_table import list_tables
from fedrepro.data.names import folded
from fedrepro.data.spec import Columns, DataSpec
from fedrepro.errors import InputError

IMAGES = "ISIC2018_Task3_Training_Input"
DIAGNOSES = "ISIC2018_Task3_Training_GroundTruth"
LESIONS = "ISIC2018_Task3_Training_LesionGroupings"
IMAGE_HEADING = "image"


def list_images(spec: DataSpec, source: Path, findings: Findings) -> tuple[Container, Listing]:
    """List the images with their diagnoses, and make groups of their lesions if asked to."""
    container = _open_images(source, findings)
    entries = _diagnosed_images(spec, source, container, findings)
    lesions = _lesions_of(entries, source)
    if not spec.by_lesion:
        return container, Listing(entries, lesions=lesions)

    without_lesion = [entry.name for entry in entries if entry.name not in lesions]
    findings.add_problem(
        f"Images with no lesion in {LESIONS}.csv. Add them, or set `split_by: image`",
        *without_lesion,
    )
    entries = [entry._replace(group=lesions.get(entry.name, "")) for entry in entries]
    return container, Listing(entries, group_noun="lesion")


def _open_images(source: Path, findings: Findings) -> Container:
    archive = source / f"{IMAGES}.zip"
    if archive.exists():
        if not zipfile.is_zipfile(archive):
            raise InputError(f"{archive} is not a whole ZIP file. Replace it.")
        return ZipContainer(archive)
    if (source / IMAGES).is_dir():
        return FolderContainer(source / IMAGES, findings)
    raise InputError(f"{source} lacks the folder {IMAGES}, or {archive.name}.")


def _diagnosed_images(
    spec: DataSpec, source: Path, container: Container, findings: Findings
) -> list[Entry]:
    """Read the diagnoses as a user's table is read. Unofficial files may lack some images."""
    diagnoses = _read_table(source, DIAGNOSES)
    if diagnoses is None:
        raise InputError(f"{source} lacks {DIAGNOSES}.csv.")
    missing_images = "refuse" if spec.name else "skip"
    changes = {"columns": Columns(file=IMAGE_HEADING), "missing_images": missing_images}
    return list_tables([diagnoses], container, spec.model_copy(update=changes), findings).entries


def _lesions_of(entries: list[Entry], source: Path) -> dict[str, str]:
    """Return the lesion of each image that has one in the table of lesions, by the image's name."""
    table = _read_table(source, LESIONS)
    if table is None:
        return {}
    image_column = table.find_column(IMAGE_HEADING)
    lesion_column = table.find_column("lesion_id")
    if image_column is None or lesion_column is None:
        raise InputError(f"{table.name} lacks the column lesion_id.")
    image_ids = map(_image_id, table.cells(image_column))
    lesion_by_id = dict(zip(image_ids, table.cells(lesion_column), strict=True))

    lesions = {}
    for entry in entries:
        lesion = lesion_by_id.get(_image_id(entry.name))
        if lesion:
            lesions[entry.name] = lesion
    return lesions


def _image_id(name: str) -> str:
    return folded(PurePosixPath(name).stem)


def _read_table(source: Path, stem: str) -> CsvTable | None:
    """Read a table that lies loose, in a folder of its name, or in a ZIP file of its name."""
    name = f"{stem}.csv"
    for path in (source / name, source / stem / name, source / f"{stem}.zip"):
        if not path.exists():
            continue
        try:
            for member, content in members(path):
                if member == name:
                    return parse_table(name, content.read(), IMAGE_HEADING)
        except DAMAGE_ERRORS as error:
            raise InputError(f"{path} is damaged: {error}. Replace it.") from error
    return None


READER = ImageFileReader(list_images)
