"""A user's own images: in class folders, or listed in a table."""

from pathlib import Path

from fedrepro.data.doubts import settled
from fedrepro.data.findings import Findings
from fedrepro.data.folders import list_folders
from fedrepro.data.listing import Listing
from fedrepro.data.pictures import PictureReader
from fedrepro.data.spec import DataSpec
from fedrepro.data.stores import Folder
from fedrepro.data.table import Table, parse_table
from fedrepro.data.tabled import list_table
from fedrepro.errors import InputError


def list_images(spec: DataSpec, source: Path, findings: Findings) -> Listing:
    store = Folder(source, findings, spec.ignore or ())
    if spec.table:
        listing = list_table(_table(spec.table, spec.columns.file), store, spec, findings)
    else:
        listing = list_folders(store, spec, findings)
    listing.entries = settled(listing.entries, spec, findings)
    return listing


def _table(path: Path, file_heading: str) -> Table:
    try:
        return parse_table(path.name, path.read_bytes(), file_heading)
    except OSError as error:
        raise InputError(f"dataset.table: cannot read {path}: {error.strerror}.") from error


READER = PictureReader(list_images)
