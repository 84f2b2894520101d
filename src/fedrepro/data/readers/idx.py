"""Fashion-MNIST's four IDX files, plain or gzipped."""

import gzip
import math
from pathlib import Path

import numpy as np

from fedrepro.data.prepared import Integers, Pixels
from fedrepro.data.readers.arrays import ArrayReader, Arrays, require
from fedrepro.data.spec import DataSpec

CLASSES = [
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
]
TRAIN = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")
TEST = ("t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")


def read(spec: DataSpec, folder: Path) -> Arrays:
    require(folder, *(f"{name}*" for name in TRAIN + TEST))
    return Arrays(_side(folder, *TRAIN), _side(folder, *TEST), CLASSES if spec.name else [])


def _side(folder: Path, images: str, labels: str) -> tuple[Pixels, Integers]:
    return _array(folder / images, 3)[:, None], _array(folder / labels, 1).astype(np.int64)


def _array(path: Path, axes: int) -> Pixels:
    packed = path.with_suffix(".gz")
    data = path.read_bytes() if path.exists() else gzip.decompress(packed.read_bytes())
    start = 4 + 4 * axes
    shape = [int.from_bytes(data[at : at + 4], "big") for at in range(4, start, 4)]
    if data[:4] != bytes([0, 0, 8, axes]) or len(data) != start + math.prod(shape):
        raise ValueError(f"{path.name} is not a whole IDX file of bytes")
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


READER = ArrayReader(read)
