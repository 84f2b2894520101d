"""Reads a manifest, a record or a frozen job of any format."""

from collections.abc import Callable
from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.files import read_json
from fedrepro.store.integrity import CHECKSUM, Stored, reading, without_checksum
from fedrepro.store.record import FORMAT


def in_todays_form(path: Path, upgraded: Callable[[Stored, Path], Stored]) -> Stored:
    """`upgraded` takes a file of format 1, and the folder that it is in."""
    with reading(path):
        stored = read_json(path)
        if stored["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer fedrepro. Upgrade to read it.")
        if stored["format"] == 1 and CHECKSUM not in stored:
            return upgraded(stored, path.parent) | {"format": FORMAT}
        return without_checksum(stored, path)
