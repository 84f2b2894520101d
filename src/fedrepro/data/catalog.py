"""This is the one way in to every kind of data.

Planning imports it, so the readers and the code that downloads are imported only on demand.
"""

from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from fedrepro.data.download.official import OFFICIAL
from fedrepro.data.prepared import ImageSizes
from fedrepro.data.spec import SAMPLE, DataSpec
from fedrepro.data.summary import Summary, left_by_subset
from fedrepro.errors import InputError

SAMPLE_FOLDER = Path(__file__).parent / "sample"
READERS = {
    SAMPLE: "fedrepro.data.readers.idx",
    "fashion-mnist": "fedrepro.data.readers.idx",
    "cifar10": "fedrepro.data.readers.cifar",
    "cifar100": "fedrepro.data.readers.cifar",
    "svhn": "fedrepro.data.readers.svhn",
    "isic2018": "fedrepro.data.readers.isic",
    "images": "fedrepro.data.readers.own",
    "arrays": "fedrepro.data.readers.own_arrays",
}


class Reader(Protocol):
    """A reader handles one format. It keeps what it learns of the files in `memo_folder`."""

    def inspect(self, spec: DataSpec, source: Path, memo_folder: Path) -> Summary:
        """Check a user's files, and sum up all that `prepare` would take from them."""

    def prepare(
        self, spec: DataSpec, source: Path, memo_folder: Path, folder: Path, image_sizes: ImageSizes
    ) -> None:
        """Write into `folder` what `Prepared.load` reads."""


def reader_module(spec: DataSpec) -> str:
    """Return the name of the module that reads this data."""
    return READERS[spec.kind]


def resizes_images(spec: DataSpec) -> bool:
    """Return whether `prepare` resizes the images, and so depends on the sizes that it is given."""
    return spec.is_own or spec.kind == "isic2018"


def identify(spec: DataSpec, data_summary: Summary) -> dict[str, Any]:
    """Return what stands for the data in a key, which is the same wherever the data lies."""
    if not spec.name:
        return {"kind": spec.kind, "content": data_summary.digest}
    official = OFFICIAL[spec.name]
    pins = {}
    for download in official.downloads:
        pins.update(download.members)
    if official.photographs:
        pins["photographs"] = repr(asdict(official.photographs))
    fields = {"name", "test_share", "split_seed", "max_train", "max_test"}
    split_by = "lesion" if spec.by_lesion else "image"
    return spec.model_dump(mode="json", include=fields) | {"split_by": split_by, "pins": pins}


def summary(spec: DataSpec, memo: Path) -> Summary:
    """Sum up the data. A user's files are checked on the way, and official ones are not needed."""
    if spec.name:
        return _official_summary(spec, spec.name)
    return _import_reader(spec).inspect(spec, _users_source(spec), memo)


def _official_summary(spec: DataSpec, name: str) -> Summary:
    """Sum up a built-in data set from its published sizes."""
    official = OFFICIAL[name]
    has_test_set = official.test > 0
    held_out = 0 if has_test_set else round(official.train * spec.test_share)
    train = _at_most(spec.max_train, official.train - held_out)
    test = _at_most(spec.max_test, official.test + held_out)
    left_out = official.train + official.test - train - test

    split = "the publisher's"
    if held_out:
        how = "with each lesion on one side" if spec.by_lesion else "image by image, as published"
        split = f"drawn with seed {spec.split_seed}, {how}. The counts may be off by a few"
    classes = official.classes
    if left_out:
        classes += ", before the subset is drawn"
    return Summary(
        digest=name,
        train=train,
        test=test,
        classes=classes,
        split=split,
        has_fixed_positions=not held_out,
        class_count=official.class_count,
        channels=official.channels,
        passed_over=left_by_subset(left_out),
    )


def _at_most(limit: int | None, count: int) -> int:
    return count if limit is None else min(count, limit)


def fetch(spec: DataSpec, data_dir: Path | None, downloads: Path) -> Path:
    """Return the source for `prepare`. Official files are verified, and downloaded if need be."""
    if not spec.name:
        return _users_source(spec)
    if spec.name == SAMPLE:
        return SAMPLE_FOLDER
    from fedrepro.data.download.search import find_or_download

    return find_or_download(spec.name, data_dir, downloads)


def training_labels(
    spec: DataSpec, data_summary: Summary, data_dir: Path | None, downloads: Path, memo: Path
) -> list[int]:
    """Return the training images' labels. Official files are fetched for this, if need be."""
    if data_summary.labels:
        return data_summary.labels
    source = fetch(spec, data_dir, downloads)
    return _import_reader(spec).inspect(spec, source, memo).labels


def prepare(
    spec: DataSpec, source: Path, memo: Path, folder: Path, image_sizes: ImageSizes
) -> None:
    """Write into `folder` what `Prepared.load` reads."""
    _import_reader(spec).prepare(spec, source, memo, folder, image_sizes)


def _import_reader(spec: DataSpec) -> Reader:
    imported: Reader = import_module(reader_module(spec)).READER
    return imported


def _users_source(spec: DataSpec) -> Path:
    """Return the file or the folder that holds a user's data."""
    if spec.arrays:
        return spec.arrays
    folder = spec.images or spec.path
    if folder is None or not folder.is_dir():
        setting = "images" if spec.images else "path"
        raise InputError(
            f"dataset.{setting}: {folder} is not a folder. "
            "A relative path starts from the configuration file's folder."
        )
    return folder
