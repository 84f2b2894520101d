"""Loads a data set as training reads it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fedrepro.files import read_json

UNLABELLED = -1

Pixels = NDArray[np.uint8]  # (count, channels, height, width), with 1 or 3 channels
Integers = NDArray[np.int64]
ImageSizes = tuple[int, int]
"""The side, in pixels, of a training image and of a test image."""


@dataclass(frozen=True)
class Prepared:
    """A prepared data set has arrays of images, which stay on disk until they are touched."""

    train_images: Pixels
    test_images: Pixels
    train_labels: Integers
    """Indices into `classes`, or UNLABELLED where nobody knows the class."""
    test_labels: Integers
    classes: list[str]
    mean: list[float]
    """For each channel, over the training images scaled to 0..1."""
    std: list[float]
    sites: Integers | None
    """For each training image, an index into `site_names`."""
    site_names: list[str]
    groups: Integers | None
    """For each training image, a number that it shares with those it must stay with."""
    checksum: str
    validation: NDArray[np.bool_] | None = None
    """For each training image, whether the data itself keeps it for validation."""
    shared_lesions: float | None = None
    """For ISIC split by image: the share of test images that show a lesion from training."""
    rendering: dict[str, Any] = field(default_factory=dict)
    """How its files became pixels, if it came as image files."""

    @property
    def side(self) -> int:
        """Return the side of a test image, in pixels."""
        return int(self.test_images.shape[-1])

    @property
    def decoding(self) -> dict[str, Any]:
        """Return what it takes to turn another image file into pixels like a test image's."""
        return {"side": self.side, "channels": self.test_images.shape[1], **self.rendering}

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / "labels.npz") as labels:
            return cls(
                # Copy-on-write, because torch will not wrap a read-only array.
                train_images=np.load(folder / "train_images.npy", mmap_mode="c"),
                test_images=np.load(folder / "test_images.npy", mmap_mode="c"),
                train_labels=labels["train"],
                test_labels=labels["test"],
                sites=labels.get("sites"),
                groups=labels.get("groups"),
                validation=labels.get("validation"),
                **read_json(folder / "dataset.json"),
            )
