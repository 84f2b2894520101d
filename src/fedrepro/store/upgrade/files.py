"""Reads a manifest, a record or a frozen job of any format."""

from collections.abc import Callable
from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.files import read_json
from fedrepro.store.integrity import CHECKSUM, Stored, reading, without_checksum
from fedrepro.store.record import FORMAT


def is_format_1(stored: Stored) -> bool:
    """Return whether a file is of format 1. One with a checksum is not, whatever it says."""
    return stored["format"] == 1 and CHECKSUM not in stored


def in_todays_form(path: Path, upgraded: Callable[[Stored, Path], Stored]) -> Stored:
    """Return a JSON file's values as today's code would have written them, or raise Damaged.

    `upgraded` is given the values of a file of format 1, and the folder that the file is in.
    """
    with reading(path):
        stored = read_json(path)
        if stored["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer fedrepro. Upgrade to read it.")
        if is_format_1(stored):
            return upgraded(stored, path.parent) | {"format": FORMAT}
        return without_checksum(stored, path)
