"""Looks for patients or the like that no setting names: in columns, files' names and folders."""

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.groups.in_columns import settle_columns, suspect_columns
from fedrepro.data.image_files.groups.in_names import (
    grouped_by_name,
    settle_name_parts,
    suspect_name_parts,
)
from fedrepro.data.image_files.groups.subfolders import ask_about_folders_beside_table
from fedrepro.data.image_files.listing import Listing
from fedrepro.data.spec import DataSpec


def with_hidden_groups(listing: Listing, spec: DataSpec, findings: Findings) -> Listing:
    """Ask about what looks like groups. Those that a given split keeps whole are just taken."""
    if spec.group_in_name:
        listing = grouped_by_name(listing, spec.group_in_name, findings)

    columns = suspect_columns(listing)
    name_parts = {}
    if not listing.has_named_groups and spec.group_in_name is None:
        name_parts = suspect_name_parts(listing.entries, list(columns.values()))

    says_table_has_no_groups = spec.columns.group is None
    if columns and not says_table_has_no_groups:
        listing = settle_columns(listing, columns, findings)
    if name_parts:
        listing = settle_name_parts(listing, name_parts, findings)

    has_other_groups = listing.has_named_groups or columns or name_parts
    is_answered = says_table_has_no_groups or spec.subfolders
    if spec.table and not has_other_groups and not is_answered:
        ask_about_folders_beside_table(listing.entries, findings)
    return listing
