"""Holds one possible way to group the images, and compares it with the labels and the split."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedrepro.data.image_files.groups.agreement import FEW_VALUES, goes_with_label
from fedrepro.data.image_files.listing import Entry, Listing, has_test_set, with_implied_groups
from fedrepro.data.names import numbered

WHAT_GROUPS_ARE = "patients or the like, whose images must not be in both training and test"


@dataclass(frozen=True)
class Grouping:
    """A grouping has a value for each image, which may be its group. An empty one says nothing."""

    values: list[str]

    @cached_property
    def sizes(self) -> Counter[str]:
        """Return the number of images that have each value."""
        return Counter(filter(None, self.values))

    @property
    def group_count(self) -> int:
        return len(self.sizes)

    @cached_property
    def repeated_values(self) -> list[str]:
        return [value for value, size in self.sizes.items() if size > 1]

    @property
    def looks_like_categories(self) -> bool:
        """Return whether the values are a few words that each name many images, like diagnoses."""
        if self.group_count > FEW_VALUES:
            return False
        mean_size = self.sizes.total() / self.group_count
        return mean_size > FEW_VALUES and all(map(_is_word, self.sizes))

    def is_divided_by(self, other: "Grouping") -> bool:
        """Return whether the images of one of these groups have several of the other's values."""
        pairs = zip(self.values, other.values, strict=True)
        combinations = {(value, other_value) for value, other_value in pairs if value}
        return len(combinations) > self.group_count

    def has_same_groups_as(self, other: "Grouping") -> bool:
        return self.group_count == other.group_count and not self.is_divided_by(other)

    def may_cross_the_split(self, entries: list[Entry]) -> bool:
        """Return whether a group is on two sides. If the split is still to be drawn, any may be."""
        if not has_test_set(entries):
            return True
        sides = Grouping([entry.side for entry in entries])
        return self.is_divided_by(sides)

    def goes_with(self, labels: Sequence[str], units: Sequence[Hashable]) -> bool:
        """Return whether the values go with the labels.

        The images of one unit stay together anyway, and so count once.
        """
        distinct_cases = dict.fromkeys(zip(self.values, labels, units, strict=True))
        known = [(value, label) for value, label, _ in distinct_cases if value and label]
        value_numbers = numbered(value for value, _ in known)
        label_numbers = numbered(label for _, label in known)
        return goes_with_label(np.array(value_numbers, np.int64), np.array(label_numbers, np.int64))


def _is_word(value: str) -> bool:
    return len(value) > 1 and not any(map(str.isdigit, value))


def adopt_grouping(listing: Listing, grouping: Grouping, group_noun: str) -> Listing:
    """Return the listing with these as its implied groups, unless it has groups already."""
    if listing.group_noun:
        return listing
    entries = with_implied_groups(listing.entries, grouping.values)
    return replace(listing, entries=entries, group_noun=group_noun)
