"""Holds the list of a data set's images, with what is known of each."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from fedrepro.data.image_files.sides import TEST

SUBFOLDER = "subfolder"
"""The `group_noun` of a listing whose groups are its subfolders."""

Unit = tuple[str, str]
"""A unit is a set of images that a drawn split keeps on one side. This is its id."""


class Entry(NamedTuple):
    """An entry describes one image. An empty string stands for what is not known."""

    name: str
    label: str
    side: str = ""
    """The side of the split on which the data itself puts the image."""
    group: str = ""
    """The patient or the like, as the user's settings name it."""
    site: str = ""
    implied_group: str = ""
    """The image's subfolder, or its patient by a column or a part of its name that we found."""
    picture_id: str = ""
    """A digest that the image shares with all its copies."""

    @property
    def unit(self) -> Unit:
        """Return the id of the image's group, or else of its copies, or else of itself alone."""
        if self.group:
            return self.group, ""
        return "", self.implied_group or self.picture_id or self.name


@dataclass(frozen=True)
class Listing:
    """A listing has an entry for each image, and what is known of the images as a whole."""

    entries: list[Entry]
    group_noun: str = ""
    """What the summary calls a group, such as `subfolder` or a column's heading."""
    lesions: dict[str, str] = field(default_factory=dict)
    """Each image's lesion, where the split is to ignore that."""
    classes: list[str] = field(default_factory=list)
    """The classes, if the data gives their order."""
    rows: dict[str, list[str]] = field(default_factory=dict)
    """Each image's row, if there is a table."""
    unused_columns: dict[str, int] = field(default_factory=dict)
    """The position of each column that has no role, by its heading."""
    possible_label_columns: list[str] = field(default_factory=list)
    """The headings of the unused columns that could be the labels, while the user is asked."""

    @property
    def has_named_groups(self) -> bool:
        return any(entry.group for entry in self.entries)

    def unused_cells(self, heading: str) -> list[str]:
        """Return each entry's cell in an unused column."""
        column = self.unused_columns[heading]
        return [cell_of(self.rows[entry.name], column) for entry in self.entries]


def cell_of(row: list[str], column: int) -> str:
    """Return a row's cell in a column, or an empty string if the row is too short."""
    return row[column] if column < len(row) else ""


def has_test_set(entries: Iterable[Entry]) -> bool:
    """Return whether the data itself says which images are for testing."""
    return any(entry.side == TEST for entry in entries)


def with_implied_groups(entries: list[Entry], groups: list[str]) -> list[Entry]:
    """Return the entries, each with its implied group from a list in the same order."""
    pairs = zip(entries, groups, strict=True)
    return [entry._replace(implied_group=group) for entry, group in pairs]
