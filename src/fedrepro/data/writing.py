"""Writes what `Prepared.load` reads, holding one batch of images at a time."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fedrepro.data.memo import digest_of
from fedrepro.data.prepared import Integers, Pixels
from fedrepro.errors import InputError
from fedrepro.files import write_json, written_whole


@dataclass(frozen=True)
class ImagesToWrite:
    """This is the training or the test set. `batches` is read once, in the order of `labels`."""

    labels: Integers
    image_shape: tuple[int, ...]
    batches: Iterable[Pixels]


class WrittenImages(NamedTuple):
    """This is what was learnt of some images while they were written."""

    checksum: str
    histogram: Integers
    """The histogram counts how often each channel has each of the 256 levels."""


def write_prepared(
    folder: Path,
    train: ImagesToWrite,
    test: ImagesToWrite,
    classes: Sequence[str],
    *,
    site_names: Sequence[str] = (),
    shared_lesions: float | None = None,
    rendering: dict[str, Any] | None = None,
    per_image: Mapping[str, NDArray[Any]] | None = None,
) -> None:
    """Write a data set. `per_image` has the optional arrays of `Prepared`, such as `sites`."""
    written_train = _write_images(folder / "train_images.npy", train)
    levels_per_channel = np.count_nonzero(written_train.histogram, axis=1)
    if np.all(levels_per_channel == 1):
        raise InputError("Every training image comes out as the same flat colour. Check the files.")
    written_test = _write_images(folder / "test_images.npy", test)

    arrays: dict[str, Any] = {"train": train.labels, "test": test.labels}
    arrays.update(per_image or {})
    with written_whole(folder / "labels.npz") as scratch:
        np.savez(scratch, **arrays)

    names = {"classes": list(classes), "site_names": list(site_names)}
    lists = {name: array.tolist() for name, array in arrays.items()}
    description = {
        **names,
        **_mean_and_std(written_train.histogram),
        "checksum": digest_of([written_train.checksum, written_test.checksum, names, lists]),
        "shared_lesions": shared_lesions,
        "rendering": rendering or {"deep": False},
    }
    write_json(folder / "dataset.json", description)


def _write_images(path: Path, images: ImagesToWrite) -> WrittenImages:
    """Write an `.npy` file, a batch at a time."""
    shape = (len(images.labels), *images.image_shape)
    channels = images.image_shape[0]
    digest = hashlib.sha256(repr(shape).encode())
    histogram = np.zeros((channels, 256), np.int64)
    with written_whole(path) as scratch, scratch.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for batch in images.batches:
            pixels = batch.tobytes()
            file.write(pixels)
            digest.update(pixels)
            for channel, counts in enumerate(histogram):
                counts += np.bincount(batch[:, channel].ravel(), minlength=256)
    return WrittenImages(digest.hexdigest(), histogram)


def _mean_and_std(histogram: Integers) -> dict[str, list[float]]:
    """Return each channel's mean and standard deviation, with the pixels scaled to 0..1."""
    levels = np.arange(256) / 255
    shares = histogram / histogram.sum(axis=1, keepdims=True)
    mean = (shares * levels).sum(axis=1)
    std = np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(axis=1))
    # Training divides by the std, so a constant channel is left unscaled.
    std = np.where(std > 0, std, 1.0)
    return {"mean": mean.tolist(), "std": std.tolist()}
