"""What is common to formats that store whole arrays: IDX, CIFAR and SVHN."""

import hashlib
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from fedrepro.data.memo import digest_of, memo_of
from fedrepro.data.prepared import Integers, Pixels
from fedrepro.data.spec import TITLES, DataSpec
from fedrepro.data.subset import subset
from fedrepro.data.summary import Summary, left_by_subset, with_counts
from fedrepro.data.writing import Side, write_prepared
from fedrepro.errors import InputError
from fedrepro.files import stamp_of
from fedrepro.privacy import closed_bits

BATCH = 1000


@dataclass(frozen=True)
class Arrays:
    train: tuple[Pixels, Integers]
    test: tuple[Pixels, Integers]
    classes: Sequence[str]
    """Empty, if nothing says what the labels stand for."""

    def with_numbered_classes(self) -> Self:
        """Make a class of each label that occurs, with that number for its name."""
        numbers = np.union1d(self.train[1], self.test[1])
        train = self.train[0], np.searchsorted(numbers, self.train[1])
        test = self.test[0], np.searchsorted(numbers, self.test[1])
        return replace(self, train=train, test=test, classes=list(map(str, numbers)))


@dataclass(frozen=True)
class ArrayReader:
    read: Callable[[DataSpec, Path], Arrays]
    """Parse a folder. Raises ValueError or OSError if its files are not in the format."""

    def inspect(self, spec: DataSpec, source: Path, memo_folder: Path) -> Summary:
        files = [path for path in sorted(source.iterdir()) if path.is_file()]
        stamp = digest_of([(path.name, stamp_of(path)) for path in files])
        with memo_of(source, memo_folder) as memo:
            question = repr(["contents", spec.kind, spec.max_train, spec.max_test, spec.split_seed])
            learnt = memo.recall(question, stamp, lambda: self._learn(spec, source))
        folders = {source, *(path.resolve().parent for path in files)}
        closed = closed_bits((path.stat() for path in files), folders, memo_folder)
        return Summary(**learnt, closed=closed)

    def prepare(
        self, spec: DataSpec, source: Path, memo_folder: Path, folder: Path, sides: tuple[int, int]
    ) -> None:
        """Images keep their size: they are small, and training resizes them in batches."""
        arrays = self._checked(spec, source)
        train = _side(*arrays.train, spec.max_train, spec.split_seed)
        test = _side(*arrays.test, spec.max_test, spec.split_seed)
        write_prepared(folder, train, test, arrays.classes)

    def _learn(self, spec: DataSpec, source: Path) -> dict[str, Any]:
        arrays = self._checked(spec, source)
        sums = [
            (array.shape, hashlib.sha256(array.tobytes()).hexdigest())
            for array in (*arrays.train, *arrays.test)
        ]
        content = digest_of([sums, arrays.classes])
        train = _side(*arrays.train, spec.max_train, spec.split_seed).labels
        test = _side(*arrays.test, spec.max_test, spec.split_seed).labels
        counts = np.bincount(np.concatenate([train, test]), minlength=len(arrays.classes))
        left = len(arrays.train[1]) + len(arrays.test[1]) - len(train) - len(test)
        return {
            "digest": digest_of([content, spec.max_train, spec.max_test, spec.split_seed]),
            "train": len(train),
            "test": len(test),
            "classes": with_counts(dict(zip(arrays.classes, counts.tolist(), strict=True))),
            "class_count": len(arrays.classes),
            "channels": arrays.train[0].shape[1],
            "labels": train.tolist(),
            "passed_over": left_by_subset(left),
        }

    def _checked(self, spec: DataSpec, source: Path) -> Arrays:
        try:
            arrays = self.read(spec, source)
            if not arrays.classes:
                arrays = arrays.with_numbered_classes()
            for name, (images, labels) in {"training": arrays.train, "test": arrays.test}.items():
                if not 0 < len(images) == len(labels):
                    raise ValueError(f"{len(images)} {name} images have {len(labels)} labels")
                if unknown := np.setdiff1d(labels, np.arange(len(arrays.classes))).tolist():
                    raise ValueError(f"the {name} labels {unknown[:20]} belong to no class")
            if arrays.train[0].shape[1:] != arrays.test[0].shape[1:]:
                raise ValueError("training and test images differ in size")
        except (OSError, ValueError, EOFError, zlib.error) as error:
            raise InputError(
                f"{source} cannot be read in the {TITLES[spec.kind]} format: {error}."
            ) from error
        return arrays


def require(folder: Path, *patterns: str) -> None:
    """Name all the files that are missing at once."""
    if missing := [pattern for pattern in patterns if not any(folder.glob(pattern))]:
        raise ValueError(f"it lacks {', '.join(missing)}")


def _side(images: Pixels, labels: Integers, limit: int | None, seed: int) -> Side:
    kept = subset(labels, limit, seed)
    batches = (images[kept[start : start + BATCH]] for start in range(0, len(kept), BATCH))
    return Side(labels[kept], images.shape[1:], batches)
