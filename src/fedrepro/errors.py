"""The error that users see as one message, without a traceback."""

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
        return type(self)(self.path, f"{self.remedy} {remedy}".strip())


class Missing(Damaged):
    """A stored file is gone."""

    state = "missing"


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where a problem is, such as in which file or study."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them all."""
    names = sorted(known)
    close = get_close_matches(typed.lower(), names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names)}."


def few_of(names: Iterable[str], limit: int = 5) -> str:
    listed = list(names)
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest
