"""Read an `.npz` file with MedMNIST's names or Keras's. Nothing is unpickled."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from math import prod
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from fedrepro.data.archives import DAMAGE
from fedrepro.data.arrays.given import EXTRAS, SIDES, Given, sides_and_extras
from fedrepro.errors import InputError, few_of

FORMS_OF_NAMES = (("{}_images", "{}_labels"), ("x_{}", "y_{}"))


@dataclass(frozen=True)
class StoredArray:
    """An array in the file, which is read a row at a time."""

    path: Path
    member: str

    def __len__(self) -> int:
        with ZipFile(self.path) as archive, archive.open(self.member) as file:
            return self._header(file)[0][0]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        with ZipFile(self.path) as archive, archive.open(self.member) as file:
            shape, is_by_columns, dtype = self._header(file)
            if is_by_columns:  # each of its rows is strewn over the whole file
                yield from np.frombuffer(file.read(), dtype).reshape(shape, order="F")
                return
            row_bytes = prod(shape[1:]) * dtype.itemsize
            for _ in range(shape[0]):
                yield np.frombuffer(file.read(row_bytes), dtype).reshape(shape[1:])

    def _header(self, file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
        is_first_version = npy.read_magic(file) == (1, 0)
        read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_by_columns, dtype = read(file)
        if dtype.hasobject:
            raise InputError(
                f"{self.member} holds pickled objects, which are not read. Save numbers or text."
            )
        if not shape:
            raise InputError(f"{self.member} is one value, and not an array.")
        return shape, is_by_columns, dtype


def open_npz(path: Path) -> Given:
    try:
        with ZipFile(path) as archive:
            members = archive.namelist()
        arrays = {name.removesuffix(".npy").lower(): StoredArray(path, name) for name in members}
        data = {name: arrays[name] for name in EXTRAS if name in arrays}
        pairs = _pairs_among(list(arrays))
        sides = {side: [arrays[name] for name in pair] for side, pair in pairs.items()}
        unused = arrays.keys() - data.keys() - set(chain(*pairs.values()))
        return Given(*sides_and_extras(data | sides), unused=sorted(unused))
    except (OSError, *DAMAGE) as error:
        raise InputError(f"it cannot be read as an .npz file: {error}.") from error


def _pairs_among(names: list[str]) -> dict[str, list[str]]:
    """Return the names of each side's images and labels."""
    pairs = {}
    for side in SIDES:
        possible = [[form.format(side) for form in forms] for forms in FORMS_OF_NAMES]
        begun = [pair for pair in possible if set(pair) & set(names)]
        if len(begun) == 1 and set(begun[0]) <= set(names):
            pairs[side] = begun[0]
        elif begun or side != "val":
            wanted = ", or else ".join(" and ".join(pair) for pair in possible)
            raise InputError(f"it needs {wanted}. It has: {few_of(names, 20)}.")
    return pairs
