"""ISIC 2018, task 3: JPEGs, a one-hot table of diagnoses and a table of lesions, zipped or not."""

import zipfile
from pathlib import Path, PurePosixPath

from fedrepro.data.archives import DAMAGE, members
from fedrepro.data.image_files.containers import Container, Folder, Zip
from fedrepro.data.image_files.csv_table import CsvTable, folded, parse_table
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.from_table import list_table
from fedrepro.data.image_files.listing import Listing
from fedrepro.data.image_files.reader import ImageFileReader
from fedrepro.data.spec import Columns, DataSpec
from fedrepro.errors import InputError

IMAGES = "ISIC2018_Task3_Training_Input"
DIAGNOSES = "ISIC2018_Task3_Training_GroundTruth"
LESIONS = "ISIC2018_Task3_Training_LesionGroupings"


def list_images(spec: DataSpec, source: Path, findings: Findings) -> tuple[Container, Listing]:
    """Unofficial files may be a part: the tables are cut down to the images that are there."""
    container = _container(source, findings)
    if not (diagnoses := _table(source, DIAGNOSES)):
        raise InputError(f"{source} lacks {DIAGNOSES}.csv.")
    missing = "refuse" if spec.name else "skip"
    as_table = spec.model_copy(update={"columns": Columns(file="image"), "missing_images": missing})
    listing = list_table([diagnoses], container, as_table, findings)

    known = _lesions(source)
    stems = {entry.name: folded(PurePosixPath(entry.name).stem) for entry in listing.entries}
    lesions = {name: known[stem] for name, stem in stems.items() if known.get(stem)}
    if not spec.by_lesion:
        return container, Listing(listing.entries, lesions=lesions)
    findings.problem(
        f"Images with no lesion in {LESIONS}.csv. Add them, or set `split_by: image`",
        *(name for name in stems if name not in lesions),
    )
    entries = [entry._replace(group=lesions.get(entry.name, "")) for entry in listing.entries]
    return container, Listing(entries, "lesion")


def _lesions(source: Path) -> dict[str, str]:
    if not (table := _table(source, LESIONS)):
        return {}
    image, lesion = table.find("image"), table.find("lesion_id")
    if image is None or lesion is None:
        raise InputError(f"{table.name} lacks the column lesion_id.")
    stems = (folded(PurePosixPath(cell).stem) for cell in table.cells(image))
    return dict(zip(stems, table.cells(lesion), strict=True))


def _container(source: Path, findings: Findings) -> Container:
    archive = source / f"{IMAGES}.zip"
    if archive.exists():
        if not zipfile.is_zipfile(archive):
            raise InputError(f"{archive} is not a whole ZIP file. Replace it.")
        return Zip(archive)
    if (source / IMAGES).is_dir():
        return Folder(source / IMAGES, findings)
    raise InputError(f"{source} lacks the folder {IMAGES}, or {archive.name}.")


def _table(source: Path, stem: str) -> CsvTable | None:
    name = f"{stem}.csv"
    for path in filter(Path.exists, (source / name, source / stem / name, source / f"{stem}.zip")):
        try:
            for member, content in members(path):
                if member == name:
                    return parse_table(name, content.read(), "image")
        except DAMAGE as error:
            raise InputError(f"{path} is damaged: {error}. Replace it.") from error
    return None


READER = ImageFileReader(list_images)
