"""Keeps a copy on disk of data that was given in memory, for other processes to read."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedrepro.data.arrays.user_arrays import UserArrays
from fedrepro.data.image_files.pictures import Picture
from fedrepro.files import read_json, write_json, written_whole

CONTENTS = "contents.json"
"""This file is written last, and so shows that the copy is whole."""


@dataclass(frozen=True)
class SavedSide:
    """This is one side of the copy: a file with one pickle for each image."""

    path: Path
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[tuple[Picture, str]]:
        with self.path.open("rb") as file:
            for _ in range(self.count):
                *picture_fields, label = pickle.load(file)
                yield Picture(*picture_fields), label


def save(arrays: UserArrays, folder: Path) -> None:
    """Write the copy, unless the folder has it already."""
    if (folder / CONTENTS).exists():
        return
    for side in arrays.sides:
        with written_whole(folder / side) as scratch, scratch.open("wb") as file:
            for picture, label in arrays.read_side(side):
                pickle.dump((*picture, label), file)
    counts = {side: len(items) for side, items in arrays.sides.items()}
    write_json(folder / CONTENTS, {"counts": counts, "extras": arrays.extras})


def load_saved(folder: Path) -> dict[str, Any]:
    """Return the copy as a user's `load()` would return the data.

    Files in users' caches import this function, so its name and its module's have to stay.
    """
    contents = read_json(folder / CONTENTS)
    sides = {side: SavedSide(folder / side, count) for side, count in contents["counts"].items()}
    return {**sides, **contents["extras"]}
