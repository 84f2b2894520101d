"""Reads the formats that store whole arrays of images: IDX, CIFAR and SVHN."""

import hashlib
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fedrepro.data.memo import digest_of, memo_of
from fedrepro.data.prepared import ImageSizes, Integers, Pixels
from fedrepro.data.spec import TITLES, DataSpec
from fedrepro.data.subset import subset
from fedrepro.data.summary import Summary, left_by_subset, with_counts
from fedrepro.data.writing import ImagesToWrite, write_prepared
from fedrepro.errors import InputError
from fedrepro.files import stamp_of
from fedrepro.privacy import permissions_to_deny

BATCH_SIZE = 1000


class LabelledImages(NamedTuple):
    """These are the training or the test images, with a label for each."""

    images: Pixels
    labels: Integers


@dataclass(frozen=True)
class ParsedDataSet:
    """This is a data set in memory, as its files have it."""

    train: LabelledImages
    test: LabelledImages
    classes: Sequence[str]
    """There are no classes if nothing says what the labels stand for."""


@dataclass(frozen=True)
class WholeArrayReader:
    """This is a `catalog.Reader` of whole arrays. Formats differ only in how they parse those."""

    parse: Callable[[DataSpec, Path], ParsedDataSet]
    """The parser reads a folder, and raises ValueError or OSError if it is not in the format."""

    def inspect(self, spec: DataSpec, source: Path, memo_folder: Path) -> Summary:
        files = [path for path in sorted(source.iterdir()) if path.is_file()]
        stamp = digest_of([(path.name, stamp_of(path)) for path in files])
        name = repr(["contents", spec.kind, spec.max_train, spec.max_test, spec.split_seed])
        with memo_of(source, memo_folder) as memo:
            fields = memo.recall(name, stamp, partial(self._summary_fields, spec, source))
        statuses = [path.stat() for path in files]
        real_folders = {path.resolve().parent for path in files}
        denied = permissions_to_deny(statuses, {source, *real_folders}, memo_folder)
        return Summary(**fields, denied_permissions=denied)

    def prepare(
        self, spec: DataSpec, source: Path, memo_folder: Path, folder: Path, image_sizes: ImageSizes
    ) -> None:
        """Write the images at their own size: they are small, and training resizes in batches."""
        data = self._parse_and_check(spec, source)
        train = _subset_of(data.train, spec.max_train, spec.split_seed)
        test = _subset_of(data.test, spec.max_test, spec.split_seed)
        write_prepared(folder, train, test, data.classes)

    def _summary_fields(self, spec: DataSpec, source: Path) -> dict[str, Any]:
        """Return the fields of the data's `Summary`, in a form that a memo can store."""
        data = self._parse_and_check(spec, source)
        train = _subset_of(data.train, spec.max_train, spec.split_seed).labels
        test = _subset_of(data.test, spec.max_test, spec.split_seed).labels
        counts = np.bincount(np.concatenate([train, test]), minlength=len(data.classes))
        class_sizes = dict(zip(data.classes, counts.tolist(), strict=True))
        left_out = len(data.train.labels) + len(data.test.labels) - len(train) - len(test)
        return {
            "digest": digest_of([_digest(data), spec.max_train, spec.max_test, spec.split_seed]),
            "train": len(train),
            "test": len(test),
            "classes": with_counts(class_sizes),
            "class_count": len(data.classes),
            "channels": data.train.images.shape[1],
            "labels": train.tolist(),
            "passed_over": left_by_subset(left_out),
        }

    def _parse_and_check(self, spec: DataSpec, source: Path) -> ParsedDataSet:
        try:
            data = self.parse(spec, source)
            if not data.classes:
                data = _with_numbered_classes(data)
            _check(data)
        except (OSError, ValueError, EOFError, zlib.error) as error:
            raise InputError(
                f"{source} cannot be read in the {TITLES[spec.kind]} format: {error}."
            ) from error
        return data


def require_files(folder: Path, *patterns: str) -> None:
    """Refuse a folder in which some of these patterns fit no file, naming all of them at once."""
    missing = [pattern for pattern in patterns if not any(folder.glob(pattern))]
    if missing:
        raise ValueError(f"it lacks {', '.join(missing)}")


def _with_numbered_classes(data: ParsedDataSet) -> ParsedDataSet:
    """Make a class of each label that occurs, with that number for its name."""
    numbers = np.union1d(data.train.labels, data.test.labels)
    train = data.train._replace(labels=np.searchsorted(numbers, data.train.labels))
    test = data.test._replace(labels=np.searchsorted(numbers, data.test.labels))
    return ParsedDataSet(train, test, classes=list(map(str, numbers)))


def _check(data: ParsedDataSet) -> None:
    for side, (images, labels) in (("training", data.train), ("test", data.test)):
        if len(images) == 0 or len(images) != len(labels):
            raise ValueError(f"{len(images)} {side} images have {len(labels)} labels")
        unknown = np.setdiff1d(labels, np.arange(len(data.classes))).tolist()
        if unknown:
            raise ValueError(f"the {side} labels {unknown[:20]} belong to no class")
    if data.train.images.shape[1:] != data.test.images.shape[1:]:
        raise ValueError("training and test images differ in size")


def _digest(data: ParsedDataSet) -> str:
    arrays = (*data.train, *data.test)
    checksums = [(array.shape, hashlib.sha256(array.tobytes()).hexdigest()) for array in arrays]
    return digest_of([checksums, data.classes])


def _subset_of(side: LabelledImages, limit: int | None, seed: int) -> ImagesToWrite:
    kept = subset(side.labels, limit, seed)
    starts = range(0, len(kept), BATCH_SIZE)
    batches = (side.images[kept[start : start + BATCH_SIZE]] for start in starts)
    return ImagesToWrite(side.labels[kept], side.images.shape[1:], batches)
