"""Reads Fashion-MNIST's four IDX files, plain or gzipped."""

import gzip
import math
from pathlib import Path

import numpy as np

from fedrepro.data.prepared import Pixels
from fedrepro.data.readers.whole_arrays import (
    LabelledImages,
    ParsedDataSet,
    WholeArrayReader,
    require_files,
)
from fedrepro.data.spec import DataSpec

CLASSES = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
]
TRAIN = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")
TEST = ("t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")
UNSIGNED_BYTES = 8
"""An IDX file's header has this code if its values are unsigned bytes."""


def read(spec: DataSpec, folder: Path) -> ParsedDataSet:
    patterns = [f"{name}*" for name in TRAIN + TEST]
    require_files(folder, *patterns)
    classes = CLASSES if spec.name else []
    return ParsedDataSet(_read_side(folder, *TRAIN), _read_side(folder, *TEST), classes)


def _read_side(folder: Path, images_file: str, labels_file: str) -> LabelledImages:
    images = _read_array(folder / images_file, axes=3)
    labels = _read_array(folder / labels_file, axes=1)
    return LabelledImages(images[:, None], labels.astype(np.int64))


def _read_array(path: Path, axes: int) -> Pixels:
    """Read an IDX file, whose header has four bytes for its type and four for each axis."""
    packed = path.with_suffix(".gz")
    data = path.read_bytes() if path.exists() else gzip.decompress(packed.read_bytes())
    header_length = 4 + 4 * axes
    starts = range(4, header_length, 4)
    shape = [int.from_bytes(data[start : start + 4], "big") for start in starts]
    has_right_type = data[:4] == bytes([0, 0, UNSIGNED_BYTES, axes])
    if not has_right_type or len(data) != header_length + math.prod(shape):
        raise ValueError(f"{path.name} is not a whole IDX file of bytes")
    return np.frombuffer(data, np.uint8, offset=header_length).reshape(shape)


READER = WholeArrayReader(read)
