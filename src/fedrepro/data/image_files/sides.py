"""Names the three sides of a split, and recognises them in the names of folders and cells."""

import re
from collections.abc import Iterable

TRAIN = "train"
VALIDATION = "validation"
TEST = "test"

SIDE_NAME = re.compile(
    r"(?:(?P<train>train(?:ing|[ _-]?val)?)|(?P<test>test(?:ing)?)"
    r"|(?P<validation>val(?:id(?:ation)?)?))[ _-]?(?:set|data|images|imgs|dir)?"
)
"""This pattern matches the ways to write a side. Each of its groups is named after its side."""
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def side_named(text: str) -> str:
    """Return the side that a whole text such as `Training set` names, or an empty string."""
    match = SIDE_NAME.fullmatch(text.casefold())
    if match is None:
        return ""
    return match.lastgroup or ""


def words_of(name: str) -> list[str]:
    """Return the words of a name such as `seg_train` or `isTest`, in lower case."""
    return [word.lower() for word in WORD.findall(name)]


def side_mentioned(name: str) -> str:
    """Return the one side that a name such as `seg_train` mentions, or an empty string."""
    side = side_named(name)
    if side:
        return side
    sides = {side_named(word) for word in words_of(name)} - {""}
    return sides.pop() if len(sides) == 1 else ""


def count_sides(names: Iterable[str]) -> int:
    """Return how many different sides the names mention."""
    sides = {side_mentioned(name) for name in names} - {""}
    return len(sides)
