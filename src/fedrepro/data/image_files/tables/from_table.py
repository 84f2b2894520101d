"""Lists the images that a table names, with their labels, groups, sites and split."""

from dataclasses import replace

from fedrepro.data.image_files.containers import Container
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.groups.subfolders import folders_of, grouped_by_subfolder
from fedrepro.data.image_files.listing import SUBFOLDER, Listing
from fedrepro.data.image_files.tables.csv_table import CsvTable
from fedrepro.data.image_files.tables.file_column import FileIndex, ImageTable, match_with_files
from fedrepro.data.image_files.tables.hidden_split import (
    ask_about_split_columns,
    ask_about_split_folders,
)
from fedrepro.data.image_files.tables.joining import joined
from fedrepro.data.image_files.tables.roles import find_roles, stated_column
from fedrepro.data.image_files.tables.rows import RowsByImage, one_entry_per_image, rows_by_image
from fedrepro.data.spec import DataSpec


def list_tables(
    tables: list[CsvTable], container: Container, spec: DataSpec, findings: Findings
) -> Listing:
    """List the images that the first table names. Any other tables add columns to it."""
    images = _as_one_table(tables, container, spec, findings)
    table = images.table
    roles = find_roles(table, images.file_column, spec.columns, findings)
    may_hide_a_split = roles.split is None and spec.columns.split is not None
    if may_hide_a_split:
        ask_about_split_columns(table, roles.unused, findings)

    all_rows = rows_by_image(images, roles, spec, findings)
    rows = _without_ignored_images(all_rows, container, findings)
    entries = one_entry_per_image(rows, spec, findings)
    if not entries and findings.is_clean:
        findings.add_problem("The table names no image that is in the folder", table.name)
    if may_hide_a_split:
        ask_about_split_folders(entries, findings)

    listing = Listing(
        entries,
        rows={name: rows_of_image[0].cells for name, rows_of_image in rows.items()},
        unused_columns={table.header[column]: column for column in roles.unused},
        possible_label_columns=table.headings(roles.labels.undecided),
    )
    if roles.group is not None and listing.has_named_groups:
        listing = replace(listing, group_noun=table.header[roles.group])
    if spec.subfolders:
        listing = _with_subfolders(listing, spec, findings)
    return listing


def _as_one_table(
    tables: list[CsvTable], container: Container, spec: DataSpec, findings: Findings
) -> ImageTable:
    """Match each table's rows with the files, and join the later tables to the first."""
    first, *later_tables = tables
    heading = spec.columns.file
    table_folders = [path.parent for path in spec.table or ()]
    index = FileIndex(container, table_folders)
    if "file" in spec.columns.model_fields_set:
        stated_column(first, "file", heading, findings)
    images = match_with_files(first, heading, index, findings)
    for table in later_tables:
        images = joined(images, match_with_files(table, heading, index, findings), findings)
    return images


def _without_ignored_images(
    rows: RowsByImage, container: Container, findings: Findings
) -> RowsByImage:
    """Leave out the rows of ignored images. Count those, and the images that have no row."""
    findings.pass_over("images that the table does not name", len(container.names) - len(rows))
    kept = {name: rows[name] for name in rows if not container.ignores(name)}
    findings.leave_rows_out("images that `ignore` names", len(rows) - len(kept))
    return kept


def _with_subfolders(listing: Listing, spec: DataSpec, findings: Findings) -> Listing:
    """Apply the setting `subfolders`, which has no effect beside a column of groups."""
    if listing.group_noun:
        reason = f"the groups are those of the column '{listing.group_noun}'"
        findings.add_needless_setting("subfolders", reason)
        return listing
    entries = grouped_by_subfolder(listing.entries, folders_of(listing.entries), spec, findings)
    group_noun = SUBFOLDER if spec.subfolders == "groups" else ""
    return replace(listing, entries=entries, group_noun=group_noun)
