"""A user's own images: in class folders, or listed in a table."""

from dataclasses import replace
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


def list_images(spec: DataSpec, source: Path, findings: Findings) -> tuple[Folder, Listing]:
    container = Folder(source, findings, spec.ignore or ())
    if spec.table:
        tables = [_table(path, spec.columns.file) for path in spec.table]
        listing = list_table(tables, container, spec, findings)
    else:
        listing = list_folders(container, spec, findings)
    return container, replace(listing, entries=settled(listing.entries, spec, findings))


def _table(path: Path, file_heading: str) -> CsvTable:
    try:
        return parse_table(path.name, path.read_bytes(), file_heading)
    except OSError as error:
        raise InputError(f"dataset.table: cannot read {path}: {error.strerror}.") from error


READER = ImageFileReader(list_images)
