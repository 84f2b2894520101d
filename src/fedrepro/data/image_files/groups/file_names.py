"""Cuts files' names into parts, and groups the images by some of those parts."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from fedrepro.data.image_files.groups.grouping import Grouping
from fedrepro.data.image_files.listing import Entry
from fedrepro.data.image_files.sides import side_named

LETTERS_AND_DIGITS = re.compile(r"[^\W_]+")
WORD_AND_NUMBER = re.compile(r"[^\W\d_]+\d*|\d+")
MOST_PARTS = 20

PartNumbers = tuple[int, ...]
"""Part numbers pick some parts of a name. They count from 1, as in the setting `group_in_name`."""


def parts_of(name: str) -> list[str]:
    """Cut a file's name at its separators or, if it has none, after each number."""
    file = name.rpartition("/")[2]
    stem = file.rsplit(".", 1)[0].casefold()
    parts = LETTERS_AND_DIGITS.findall(stem)
    return parts if len(parts) > 1 else WORD_AND_NUMBER.findall(stem)


def group_in(parts: list[str], numbers: PartNumbers) -> str:
    """Return the group that these parts of a name give, or an empty string if it lacks one."""
    if len(parts) < max(numbers):
        return ""
    chosen = [parts[number - 1] for number in numbers]
    return " ".join(chosen)


@dataclass(frozen=True)
class FileNames:
    """These are the names of a data set's images. Each list has one item for each image."""

    entries: list[Entry]

    @cached_property
    def parts(self) -> list[list[str]]:
        return [parts_of(entry.name) for entry in self.entries]

    @cached_property
    def labels(self) -> list[str]:
        return [entry.label for entry in self.entries]

    @cached_property
    def units(self) -> list[Hashable]:
        """Return the images' units. Files of one name share one, as each side may count from 0."""
        names_a_side = cache(side_named)
        unit_by_name: dict[tuple[str, ...], Hashable] = {}
        units = []
        for entry, parts in zip(self.entries, self.parts, strict=True):
            name = tuple(part for part in parts if not names_a_side(part))
            units.append(unit_by_name.setdefault(name, entry.unit))
        return units

    @cached_property
    def restart_in_each_class(self) -> bool:
        """Return whether many names recur in other classes, so each has a patient 1 of its own."""
        labels_by_name = defaultdict(set)
        for parts, label in zip(self.parts, self.labels, strict=True):
            labels_by_name[" ".join(parts)].add(label)
        recurring = [name for name, labels in labels_by_name.items() if len(labels) > 1]
        return len(recurring) > len(labels_by_name) / 4

    def grouped_by_parts(self, numbers: PartNumbers) -> Grouping:
        return Grouping([group_in(parts, numbers) for parts in self.parts])

    def grouped_by_start(self, length: int) -> Grouping:
        """Group the names by their first parts. A whole name is no group."""
        values = []
        for parts, label in zip(self.parts, self.labels, strict=True):
            if len(parts) <= length:
                values.append("")
            elif self.restart_in_each_class:
                values.append(" ".join([label, *parts[:length]]))
            else:
                values.append(" ".join(parts[:length]))
        return Grouping(values)

    def possible_groupings(self) -> Iterator[tuple[PartNumbers, Grouping]]:
        """Yield the grouping by each single part, and then by each start of several parts."""
        longest = min(max(map(len, self.parts), default=0), MOST_PARTS)
        if longest > 1:
            yield (1,), self.grouped_by_start(1)
        for number in range(2, longest + 1):
            yield (number,), self.grouped_by_parts((number,))
        for length in range(2, longest):
            yield tuple(range(1, length + 1)), self.grouped_by_start(length)

    def has_too_few_groups(self, grouping: Grouping) -> bool:
        """Return whether the values are few enough to be sources, such as `IMG` and `DSC`.

        A class often has a few of those. Ids have digits, and there are more of them.
        """
        are_ids = all(re.search(r"\d", value) for value in grouping.repeated_values)
        sources_per_class = 2 if are_ids and not self.restart_in_each_class else 3
        class_count = len(set(self.labels) - {""})
        return len(grouping.repeated_values) <= sources_per_class * class_count
