"""A list of images, with what is known of each."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

TRAIN, VALIDATION, TEST = "train", "validation", "test"
SIDE = re.compile(
    r"(?:(?P<train>train(?:ing|[ _-]?val)?)|(?P<test>test(?:ing)?)"
    r"|(?P<validation>val(?:id(?:ation)?)?))[ _-]?(?:set|data|images|imgs|dir)?"
)


class Entry(NamedTuple):
    """One image. An empty string stands for what is not known."""

    name: str
    label: str
    split: str = ""
    group: str = ""
    site: str = ""
    implied_group: str = ""
    """Its subfolder, or its patient by a column that no setting names."""
    picture: str = ""
    """What it shows, which is the same for all its copies."""

    @property
    def unit(self) -> tuple[str, str]:
        """What it must stay with when a split is drawn."""
        if self.group:
            return self.group, ""
        return "", self.implied_group or self.picture or self.name


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    together: str = ""
    """What its groups are, such as `subfolder`."""
    lesions: dict[str, str] = field(default_factory=dict)
    """Each image's lesion, where the split is to ignore that."""
    classes: list[str] = field(default_factory=list)
    """The classes, if the data gives their order."""
    rows: dict[str, list[str]] = field(default_factory=dict)
    """Each image's row, if there is a table."""
    unused_columns: dict[str, int] = field(default_factory=dict)
    """The position of each column that has no role, by its heading."""
    possible_labels: list[str] = field(default_factory=list)
    """The headings of those that could be the labels, while the user is asked which is."""

    def cells(self, heading: str) -> list[str]:
        """Return each entry's cell in an unused column."""
        column = self.unused_columns[heading]
        rows = (self.rows[entry.name] for entry in self.entries)
        return [row[column] if column < len(row) else "" for row in rows]


def side_said(text: str) -> str:
    """The side that a cell such as `Training set` stands for, or an empty string."""
    found = SIDE.fullmatch(text.casefold())
    return found.lastgroup or "" if found else ""


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def side_mentioned(name: str) -> str:
    """The one side that a name such as `seg_train` or `isTest` mentions, or an empty string."""
    sides = set(filter(None, map(side_said, [name] if side_said(name) else words(name))))
    return sides.pop() if len(sides) == 1 else ""


def count_sides(names: Iterable[str]) -> int:
    return len(set(map(side_mentioned, names)) - {""})


def has_test_set(entries: Iterable[Entry]) -> bool:
    return any(entry.split == TEST for entry in entries)


def in_order(names: Iterable[str]) -> list[str]:
    """Distinct names as people sort them: whatever their case, and 2 before 10."""

    def key(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name

    return sorted(set(names) - {""}, key=key)
