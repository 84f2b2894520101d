"""Holds the list of a data set's images, with what is known of each."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from fedrepro.data.image_files.sides import TEST

SUBFOLDER = "subfolder"
"""A listing has this `group_noun` if its groups are its subfolders."""

Unit = tuple[str, str]
"""A unit is a set of images that a drawn split keeps on one side. A pair of names identifies it."""


class Entry(NamedTuple):
    """An entry describes one image. An empty string stands for what is not known."""

    name: str
    label: str
    side: str = ""
    """The data itself may put the image on one side of the split."""
    group: str = ""
    """A group is a patient or the like, as the user's settings name it."""
    site: str = ""
    implied_group: str = ""
    """An implied group is one that we found: a subfolder, a column's cell or a part of a name."""
    picture_id: str = ""
    """An image and all its copies have the same digest as their picture id."""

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
    """The summary calls a group by this noun, such as `subfolder` or a column's heading."""
    lesions: dict[str, str] = field(default_factory=dict)
    """Each image's lesion is listed by the image's name, if the split is to ignore lesions."""
    classes: list[str] = field(default_factory=list)
    """The classes are listed only if the data gives their order."""
    rows: dict[str, list[str]] = field(default_factory=dict)
    """If there is a table, each image's row is listed by the image's name."""
    unused_columns: dict[str, int] = field(default_factory=dict)
    """Each column that has no role is listed by its heading, with its position."""
    possible_label_columns: list[str] = field(default_factory=list)
    """The unused columns with these headings could be the labels, so the user is asked."""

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
