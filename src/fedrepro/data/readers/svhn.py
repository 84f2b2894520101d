"""SVHN's two MATLAB files of cropped digits."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from fedrepro.data.prepared import Integers, Pixels
from fedrepro.data.readers.arrays import ArrayReader, Arrays, require
from fedrepro.data.spec import DataSpec

TRAIN, TEST = "train_32x32.mat", "test_32x32.mat"


def read(spec: DataSpec, folder: Path) -> Arrays:
    require(folder, TRAIN, TEST)
    return Arrays(_side(folder / TRAIN), _side(folder / TEST), classes=[])


def _side(path: Path) -> tuple[Pixels, Integers]:
    try:
        variables = loadmat(path)
        images, labels = variables["X"], variables["y"].ravel().astype(np.int64)
    except (MatReadError, NotImplementedError, LookupError, ValueError, OSError) as error:
        raise ValueError(f"{path.name} is not a MATLAB 5 file with X and y ({error})") from error
    if images.dtype != np.uint8 or images.shape[:-1] != (32, 32, 3):
        raise ValueError(f"X in {path.name} must be uint8, of shape (32, 32, 3, count)")
    return images.transpose(3, 2, 0, 1), np.where(labels == 10, 0, labels)  # 10 is the digit 0


READER = ArrayReader(read)
