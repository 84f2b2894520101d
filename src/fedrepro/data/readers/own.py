"""A user's own images: in class folders, or listed in a table."""

from pathlib import Path

from fedrepro.data.image_files.ambiguities import settled
from fedrepro.data.image_files.containers import Folder
from fedrepro.data.image_files.csv_table import CsvTable, parse_table
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.from_folders import list_folders
from fedrepro.data.image_files.from_table import list_table
from fedrepro.data.image_files.listing import Listing
from fedrepro.data.image_files.reader import ImageFileReader
from fedrepro.data.spec import DataSpec
from fedrepro.errors import InputError


def list_images(spec: DataSpec, source: Path, findings: Findings) -> Listing:
    container = Folder(source, findings, spec.ignore or ())
    if spec.table:
        listing = list_table(_table(spec.table, spec.columns.file), container, spec, findings)
    else:
        listing = list_folders(container, spec, findings)
    listing.entries = settled(listing.entries, spec, findings)
    return listing


def _table(path: Path, file_heading: str) -> CsvTable:
    try:
        return parse_table(path.name, path.read_bytes(), file_heading)
    except OSError as error:
        raise InputError(f"dataset.table: cannot read {path}: {error.strerror}.") from error


READER = ImageFileReader(list_images)
