"""Reads a user's own images, which lie in class folders or are listed in a table."""

from dataclasses import replace
from pathlib import Path

from fedrepro.data.image_files.ambiguities import settle_ambiguities
from fedrepro.data.image_files.class_folders import list_class_folders
from fedrepro.data.image_files.containers import FolderContainer
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.listing import Listing
from fedrepro.data.image_files.reader import ImageFileReader
from fedrepro.data.image_files.tables.csv_table import CsvTable, parse_table
from fedrepro.data.image_files.tables.from_table import list_tables
from fedrepro.data.spec import DataSpec
from fedrepro.errors import InputError


def list_images(
    spec: DataSpec, source: Path, findings: Findings
) -> tuple[FolderContainer, Listing]:
    container = FolderContainer(source, findings, spec.ignore or ())
    if spec.table:
        tables = [_read_table(path, spec.columns.file) for path in spec.table]
        listing = list_tables(tables, container, spec, findings)
    else:
        listing = list_class_folders(container, spec, findings)
    entries = settle_ambiguities(listing.entries, spec, findings)
    return container, replace(listing, entries=entries)


def _read_table(path: Path, file_heading: str) -> CsvTable:
    try:
        return parse_table(path.name, path.read_bytes(), file_heading)
    except OSError as error:
        raise InputError(f"dataset.table: cannot read {path}: {error.strerror}.") from error


READER = ImageFileReader(list_images)
