"""Groups that files' names give, as `patient007_slice3.png` does."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from fedrepro.data.image_files.listing import Entry, side_said
from fedrepro.data.image_files.repeats import Grouping

BETWEEN_SEPARATORS = re.compile(r"[^\W_]+")
WORD_AND_NUMBER = re.compile(r"[^\W\d_]+\d*|\d+")
MOST_PARTS = 20

Places = tuple[int, ...]
"""Some parts of a name, counted from 1."""


def parts_of(name: str) -> list[str]:
    """Cut a file's name at its separators or, if it has none, after each number."""
    stem = name.rpartition("/")[2].rsplit(".", 1)[0].casefold()
    parts = BETWEEN_SEPARATORS.findall(stem)
    return parts if len(parts) > 1 else WORD_AND_NUMBER.findall(stem)


def group_in(parts: list[str], places: Places) -> str:
    if len(parts) < max(places):
        return ""
    return " ".join([parts[place - 1] for place in places])


@dataclass(frozen=True)
class FileNames:
    entries: list[Entry]

    @cached_property
    def parts(self) -> list[list[str]]:
        return [parts_of(entry.name) for entry in self.entries]

    @cached_property
    def labels(self) -> list[str]:
        return [entry.label for entry in self.entries]

    @cached_property
    def units(self) -> list[Hashable]:
        """Files of one name count once, as each side of a split may number its own from 0."""
        is_side = cache(side_said)
        first_units: dict[tuple[str, ...], Hashable] = {}
        units = []
        for entry, parts in zip(self.entries, self.parts, strict=True):
            name = tuple(part for part in parts if not is_side(part))
            units.append(first_units.setdefault(name, entry.unit))
        return units

    @cached_property
    def are_counted_in_each_class(self) -> bool:
        """Whether many names recur in other classes, so that each has a patient 1 of its own."""
        classes = defaultdict(set)
        for parts, label in zip(self.parts, self.labels, strict=True):
            classes[" ".join(parts)].add(label)
        recurring = sum(len(of_name) > 1 for of_name in classes.values())
        return recurring > len(classes) / 4

    def grouping(self, places: Places) -> Grouping:
        return Grouping([group_in(parts, places) for parts in self.parts])

    def starts(self, length: int) -> Grouping:
        """Group the names by their first parts. A whole name is no group."""
        values = []
        for parts, label in zip(self.parts, self.labels, strict=True):
            scope = [label] if self.are_counted_in_each_class else []
            values.append(" ".join(scope + parts[:length]) if len(parts) > length else "")
        return Grouping(values)

    def candidates(self) -> Iterator[tuple[Places, Grouping]]:
        """Yield each single part, and each start of several."""
        longest = min(max(map(len, self.parts), default=0), MOST_PARTS)
        if longest > 1:
            yield (1,), self.starts(1)
        for place in range(2, longest + 1):
            yield (place,), self.grouping((place,))
        for length in range(2, longest):
            yield tuple(range(1, length + 1)), self.starts(length)

    def are_mere_sources(self, grouping: Grouping) -> bool:
        """A class often has a few, such as `IMG` and `DSC`. Ids have digits, and are more."""
        are_ids = all(re.search(r"\d", value) for value in grouping.repeated)
        in_each_class = 2 if are_ids and not self.are_counted_in_each_class else 3
        return len(grouping.repeated) <= in_each_class * len(set(self.labels) - {""})

    def suspects(self) -> dict[Places, Grouping]:
        """Return the distinct groupings that go with the label, from the coarsest."""
        found: dict[Places, Grouping] = {}
        for places, grouping in self.candidates():
            if self.are_mere_sources(grouping) or any(map(grouping.is_like, found.values())):
                continue
            if grouping.goes_with(self.labels, self.units):
                found[places] = grouping
        return dict(sorted(found.items(), key=lambda suspect: len(suspect[1].sizes)))
