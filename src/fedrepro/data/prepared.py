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
"""The sizes are the sides, in pixels, of a training image and of a test image."""


@dataclass(frozen=True)
class Prepared:
    """A prepared data set has arrays of images, which stay on disk until they are touched."""

    train_images: Pixels
    test_images: Pixels
    train_labels: Integers
    """A label is an index into `classes`, or UNLABELLED if nobody knows the class."""
    test_labels: Integers
    classes: list[str]
    mean: list[float]
    """Each channel has its mean over the training images, which are scaled to 0..1."""
    std: list[float]
    sites: Integers | None
    """A training image's site is an index into `site_names`."""
    site_names: list[str]
    groups: Integers | None
    """Training images that must stay together have the same group number."""
    checksum: str
    validation: NDArray[np.bool_] | None = None
    """This mask marks the training images that the data itself keeps for validation."""
    shared_lesions: float | None = None
    """If ISIC is split by image, this share of the test images shows a lesion from training."""
    rendering: dict[str, Any] = field(default_factory=dict)
    """The rendering says how image files became pixels, if the data came as such files."""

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
