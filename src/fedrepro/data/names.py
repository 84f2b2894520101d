"""Compares, sorts and numbers the names that users give to classes, clients and files."""

import re
import unicodedata
from collections.abc import Hashable, Iterable


def folded(text: str) -> str:
    """Return the text with its case and spacing evened out, for comparing names."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def sorted_names(names: Iterable[str]) -> list[str]:
    """Return each name but the empty one, once, sorted whatever its case and with 2 before 10."""

    def key(name: str) -> tuple[str, str]:
        padded = re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold())
        return padded, name

    return sorted(set(names) - {""}, key=key)


def numbered(names: Iterable[Hashable]) -> list[int]:
    """Replace each name by a number, counted from 0 in the order in which the names appear."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(name, len(numbers)) for name in names]
