"""Reads SVHN's two MATLAB files of cropped digits."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from fedrepro.data.readers.whole_arrays import (
    LabelledImages,
    ParsedDataSet,
    WholeArrayReader,
    require_files,
)
from fedrepro.data.spec import DataSpec

TRAIN = "train_32x32.mat"
TEST = "test_32x32.mat"
LABEL_OF_ZERO = 10


def read(spec: DataSpec, folder: Path) -> ParsedDataSet:
    require_files(folder, TRAIN, TEST)
    return ParsedDataSet(_read_side(folder / TRAIN), _read_side(folder / TEST), classes=[])


def _read_side(path: Path) -> LabelledImages:
    try:
        variables = loadmat(path)
        images = variables["X"]
        labels = variables["y"].ravel().astype(np.int64)
    except (MatReadError, NotImplementedError, LookupError, ValueError, OSError) as error:
        raise ValueError(f"{path.name} is not a MATLAB 5 file with X and y ({error})") from error
    if images.dtype != np.uint8 or images.shape[:-1] != (32, 32, 3):
        raise ValueError(f"X in {path.name} must be uint8, of shape (32, 32, 3, count)")
    digits = np.where(labels == LABEL_OF_ZERO, 0, labels)
    return LabelledImages(images.transpose(3, 2, 0, 1), digits)


READER = WholeArrayReader(read)
