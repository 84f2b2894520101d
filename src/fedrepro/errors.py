"""Defines the errors that users see as one message, without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Self


class InputError(Exception):
    """A setting or file cannot be used. The message names it and says what to change."""


class Damaged(InputError):
    """A stored file is cut short, or is not as it was written."""

    state = "damaged"

    def __init__(self, path: Path, remedy: str = "") -> None:
        self.path = path
        self.remedy = remedy
        self.fault = f"{path} is {self.state}"
        super().__init__(f"{self.fault}. {remedy}".strip())

    def advising(self, remedy: str) -> Self:
        """Return the same error, with a further remedy."""
        return type(self)(self.path, f"{self.remedy} {remedy}".strip())


class Missing(Damaged):
    """A stored file is gone."""

    state = "missing"


@contextmanager
def within(context: str) -> Iterator[None]:
    """Say where a problem is, such as in which file or study."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{context}: {error}") from error


def suggestion(typed: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists them all."""
    names = sorted(known)
    nearest = get_close_matches(typed.lower(), names, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(names)}."


def few_of(names: Iterable[str], limit: int = 5) -> str:
    """Return the first few names, and say how many more there are."""
    listed = list(names)
    shown = ", ".join(listed[:limit])
    if len(listed) > limit:
        return f"{shown} and {len(listed) - limit:,} more"
    return shown
