"""Reads an `.npz` file with MedMNIST's names or Keras's. Nothing is unpickled."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from fedrepro.data.archives import DAMAGE_ERRORS
from fedrepro.data.arrays.user_arrays import EXTRAS, SIDES, UserArrays, sides_and_extras
from fedrepro.errors import InputError, few_of


class NpyHeader(NamedTuple):
    """This is what the start of an `.npy` file says of its array."""

    shape: tuple[int, ...]
    is_by_columns: bool
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class StoredArray:
    """This is an array in the file, which is read a row at a time."""

    path: Path
    member: str

    def __len__(self) -> int:
        with ZipFile(self.path) as archive, archive.open(self.member) as file:
            return self._read_header(file).shape[0]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        with ZipFile(self.path) as archive, archive.open(self.member) as file:
            shape, is_by_columns, dtype = self._read_header(file)
            if is_by_columns:  # each of its rows is strewn over the whole file
                yield from np.frombuffer(file.read(), dtype).reshape(shape, order="F")
                return
            row_bytes = prod(shape[1:]) * dtype.itemsize
            for _ in range(shape[0]):
                yield np.frombuffer(file.read(row_bytes), dtype).reshape(shape[1:])

    def _read_header(self, file: IO[bytes]) -> NpyHeader:
        is_first_version = npy.read_magic(file) == (1, 0)
        read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_by_columns, dtype = read(file)
        if dtype.hasobject:
            raise InputError(
                f"{self.member} holds pickled objects, which are not read. Save numbers or text."
            )
        if not shape:
            raise InputError(f"{self.member} is one value, and not an array.")
        return NpyHeader(shape, is_by_columns, dtype)


def open_npz(path: Path) -> UserArrays:
    """Find the sides and the extras among a file's arrays, without reading an image."""
    try:
        with ZipFile(path) as archive:
            members = archive.namelist()
        arrays = {name.removesuffix(".npy").lower(): StoredArray(path, name) for name in members}
        names = list(arrays)
        data: dict[str, Any] = {name: arrays.pop(name) for name in EXTRAS if name in names}
        for side in SIDES:
            pair = _names_of_side(side, names)
            if pair:
                data[side] = [arrays.pop(name) for name in pair]
        sides, extras = sides_and_extras(data)
    except (OSError, *DAMAGE_ERRORS) as error:
        raise InputError(f"it cannot be read as an .npz file: {error}.") from error
    return UserArrays(sides, extras, unused=sorted(arrays))


def _names_of_side(side: str, names: list[str]) -> tuple[str, str] | None:
    """Return the names of a side's images and labels, or None if there is no validation split."""
    medmnist_names = (f"{side}_images", f"{side}_labels")
    keras_names = (f"x_{side}", f"y_{side}")
    present = {*medmnist_names, *keras_names} & set(names)
    for pair in (medmnist_names, keras_names):
        if present == set(pair):
            return pair
    if side == "val" and not present:
        return None
    raise InputError(
        f"it needs {' and '.join(medmnist_names)}, or else {' and '.join(keras_names)}. "
        f"It has: {few_of(names, 20)}."
    )
