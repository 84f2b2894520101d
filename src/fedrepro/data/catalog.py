"""The one way in to every kind of data. Planning imports this, so all else is loaded on demand."""

from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from fedrepro.data.download.official import OFFICIAL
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
    def inspect(self, spec: DataSpec, source: Path, memo_folder: Path) -> Summary:
        """Check a user's files, and sum up all that `prepare` would take from them."""

    def prepare(
        self, spec: DataSpec, source: Path, memo_folder: Path, folder: Path, sides: tuple[int, int]
    ) -> None: ...


def reader(spec: DataSpec) -> str:
    """The name of the module that reads this data."""
    return READERS[spec.kind]


def decoded(spec: DataSpec) -> bool:
    """Whether `prepare` resizes the images, and so depends on the two sides."""
    return spec.is_own or spec.kind == "isic2018"


def identify(spec: DataSpec, found: Summary) -> dict[str, Any]:
    """What the data is, wherever it lies."""
    if not spec.name:
        return {"kind": spec.kind, "content": found.digest}
    official = OFFICIAL[spec.name]
    fields = {"name", "test_share", "split_seed", "max_train", "max_test"}
    pins = {name: pin for file in official.downloads for name, pin in file.members.items()}
    if official.photographs:
        pins["photographs"] = repr(asdict(official.photographs))
    split_by = "lesion" if spec.by_lesion else "image"
    return spec.model_dump(mode="json", include=fields) | {"split_by": split_by, "pins": pins}


def summary(spec: DataSpec, memo: Path) -> Summary:
    """A user's files are checked on the way. Official ones need not be at hand."""
    if not spec.name:
        return _load(spec).inspect(spec, _users_source(spec), memo)
    official = OFFICIAL[spec.name]
    held_out = 0 if official.test else round(official.train * spec.test_share)
    train = min(official.train - held_out, spec.max_train or official.train)
    test = min(official.test + held_out, spec.max_test or official.train)
    left = official.train + official.test - train - test
    split = "the publisher's"
    if held_out:
        how = "with each lesion on one side" if spec.by_lesion else "image by image, as published"
        split = f"drawn with seed {spec.split_seed}, {how}. The counts may be off by a few"
    classes = official.classes + (", before the subset is drawn" if left else "")
    return Summary(
        spec.name,
        train,
        test,
        classes,
        split,
        has_fixed_positions=not held_out,
        class_count=official.class_count,
        channels=official.channels,
        passed_over=left_by_subset(left),
    )


def fetch(spec: DataSpec, data_dir: Path | None, downloads: Path) -> Path:
    """The source to hand to `prepare`. Official files are verified, and downloaded if need be."""
    if not spec.name:
        return _users_source(spec)
    if spec.name == SAMPLE:
        return SAMPLE_FOLDER
    find_or_download = import_module("fedrepro.data.download.search").find_or_download
    source: Path = find_or_download(spec.name, data_dir, downloads)
    return source


def training_labels(
    spec: DataSpec, found: Summary, data_dir: Path | None, downloads: Path, memo: Path
) -> list[int]:
    """Return the training images' labels. Official files are fetched for this, if need be."""
    if found.labels:
        return found.labels
    return _load(spec).inspect(spec, fetch(spec, data_dir, downloads), memo).labels


def prepare(spec: DataSpec, source: Path, memo: Path, folder: Path, sides: tuple[int, int]) -> None:
    """Write into `folder` what `Prepared.load` reads. `sides` are those of training and test."""
    _load(spec).prepare(spec, source, memo, folder, sides)


def _load(spec: DataSpec) -> Reader:
    loaded: Reader = import_module(reader(spec)).READER
    return loaded


def _users_source(spec: DataSpec) -> Path:
    if spec.arrays:
        return spec.arrays
    setting, folder = ("images", spec.images) if spec.images else ("path", spec.path)
    if folder is None or not folder.is_dir():
        raise InputError(
            f"dataset.{setting}: {folder} is not a folder. "
            "A relative path starts from the configuration file's folder."
        )
    return folder
