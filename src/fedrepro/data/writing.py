"""Write what `Prepared.load` reads, holding one batch of images at a time."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedrepro.data.prepared import Integers, Pixels
from fedrepro.errors import InputError
from fedrepro.files import write_json, written_whole


@dataclass(frozen=True)
class Side:
    """The training or the test set. `batches` is read once, in the order of `labels`."""

    labels: Integers
    image_shape: tuple[int, ...]
    batches: Iterable[Pixels]


def write_prepared(
    folder: Path,
    train: Side,
    test: Side,
    classes: Sequence[str],
    *,
    site_names: Sequence[str] = (),
    shared_lesions: float | None = None,
    rendering: dict[str, Any] | None = None,
    **by_image: NDArray[Any] | None,
) -> None:
    """`by_image` has the optional arrays of `Prepared`, such as `sites`."""
    train_sum, histogram = _write_images(folder / "train_images.npy", train)
    if np.count_nonzero(histogram) == len(histogram):
        raise InputError("Every training image comes out as the same flat colour. Check the files.")
    test_sum, _ = _write_images(folder / "test_images.npy", test)

    given = {"train": train.labels, "test": test.labels, **by_image}
    labels: dict[str, Any] = {key: array for key, array in given.items() if array is not None}
    with written_whole(folder / "labels.npz") as scratch:
        np.savez(scratch, **labels)

    names = {"classes": list(classes), "site_names": list(site_names)}
    content = [train_sum, test_sum, names, {key: array.tolist() for key, array in labels.items()}]
    checksum = hashlib.sha256(json.dumps(content).encode()).hexdigest()
    facts = {
        "checksum": checksum,
        "shared_lesions": shared_lesions,
        "rendering": rendering or {"deep": False},
    }
    write_json(folder / "dataset.json", names | _moments(histogram) | facts)


def _write_images(path: Path, side: Side) -> tuple[str, Integers]:
    """Return the images' SHA-256, and how often each channel has each of the 256 levels."""
    shape = (len(side.labels), *side.image_shape)
    digest = hashlib.sha256(repr(shape).encode())
    histogram = np.zeros((shape[1], 256), np.int64)
    with written_whole(path) as scratch, scratch.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for batch in side.batches:
            pixels = batch.tobytes()
            file.write(pixels)
            digest.update(pixels)
            for channel, counts in enumerate(histogram):
                counts += np.bincount(batch[:, channel].ravel(), minlength=256)
    return digest.hexdigest(), histogram


def _moments(histogram: Integers) -> dict[str, list[float]]:
    levels = np.arange(256) / 255
    shares = histogram / histogram.sum(axis=1, keepdims=True)
    mean = (shares * levels).sum(axis=1)
    std = np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(axis=1))
    # Training divides by the std, so a constant channel is left unscaled.
    return {"mean": mean.tolist(), "std": np.where(std > 0, std, 1.0).tolist()}
