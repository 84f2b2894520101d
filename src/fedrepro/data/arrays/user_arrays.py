"""Checks the sides of a data set as a user gives them, and reads them an image at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from fedrepro.data.arrays.items import as_name, picture_of
from fedrepro.data.image_files.pictures import Picture
from fedrepro.data.image_files.sides import TEST, TRAIN, VALIDATION
from fedrepro.errors import InputError, suggestion

SIDES = {"train": TRAIN, "val": VALIDATION, "test": TEST}
"""Users give the sides of a split under these names."""
EXTRAS = (
    "classes",
    "train_groups",
    "train_sites",
    "val_groups",
    "val_sites",
    "test_groups",
    "test_sites",
)
"""A user may give these lists beside the sides."""


class LabelledPicture(NamedTuple):
    """This is one item of a side, in our own form."""

    picture: Picture
    label: str


@dataclass(frozen=True)
class ZippedArrays:
    """This makes an array of images and an array of labels look like one list of pairs."""

    images: Any
    labels: Any

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.images, self.labels, strict=False)


@dataclass(frozen=True)
class UserArrays:
    """This is a user's data set, of which no image has been read yet."""

    sides: dict[str, Any]
    """Each side has a length, and its items are an image and a label."""
    extras: dict[str, list[str]]
    """The extras are the classes, and each side's groups and sites, as far as they are given."""
    unused: list[str] = field(default_factory=list)
    """The file's arrays of these names have no role."""
    describe_error: Callable[[Exception], str] = str
    """This function describes an error in reading, and says where in the user's code it is."""

    def read_side(self, side: str) -> Iterator[LabelledPicture]:
        """Yield a side's items, of which there must be as many as its length says."""
        count = len(self.sides[side])
        position = 0
        try:
            for item in islice(self.sides[side], count):
                yield _as_labelled_picture(item)
                position += 1
        except Exception as error:
            name = name_of_item(side, position)
            raise InputError(f"{name}: {self.describe_error(error)}.") from error
        if position < count:
            raise InputError(f"`{side}` has a length of {count:,}, but ends at item {position:,}.")


def name_of_item(side: str, position: int) -> str:
    """Return what messages and listings call an image that has no file."""
    return f"{side}[{position}]"


def _as_labelled_picture(item: Any) -> LabelledPicture:
    if not isinstance(item, tuple | list):
        raise ValueError(f"it is a {type(item).__name__}, and not a pair of an image and a label")
    if len(item) != 2:
        raise ValueError(f"it has {len(item)} parts, and not just an image and a label")
    image, label = item
    return LabelledPicture(picture_of(image), as_name(label))


def sides_and_extras(data: Any) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """Return the sides and the extras of a user's dict, checked as far as needs no image."""
    if not isinstance(data, Mapping):
        raise InputError(f"it gives a {type(data).__name__}, and not a dict of `train` and `test`.")
    data = {name: value for name, value in data.items() if value is not None}
    _check_keys(data)
    _check_same_classes(data.values())
    sides = {side: _as_side(side, data[side]) for side in SIDES if side in data}
    extras = {name: _as_names(name, data[name]) for name in EXTRAS if name in data}
    _check_extras(extras, sides)
    return sides, extras


def _check_keys(data: dict[Any, Any]) -> None:
    known = [*SIDES, *EXTRAS]
    for name in data:
        if name not in known:
            raise InputError(f"'{name!s}' has no meaning. {suggestion(str(name), known)}")
    lacking = {"train", "test"} - data.keys()
    if lacking:
        raise InputError(f"it gives no `{min(lacking)}`.")


def _check_same_classes(datasets: Iterable[Any]) -> None:
    """Refuse data sets, such as torchvision's, that number their classes in different ways."""
    class_lists = {str(dataset.classes) for dataset in datasets if hasattr(dataset, "classes")}
    if len(class_lists) > 1:
        raise InputError(
            "its data sets have different `classes`, so one number would stand for two of them. "
            "Give each the same, or read class folders with `dataset: {images: FOLDER}`."
        )


def _check_extras(extras: dict[str, list[str]], sides: dict[str, Any]) -> None:
    for name, values in extras.items():
        if name == "classes":
            continue
        side, _ = name.split("_")
        count = len(sides.get(side, ()))
        if len(values) != count:
            raise InputError(f"`{name}` has {len(values):,} values, for {count:,} images.")
    classes = extras.get("classes", [])
    if len(set(classes) - {""}) < len(classes):
        raise InputError("`classes` must give each class a name of its own.")


def _as_side(name: str, side: Any) -> Any:
    """Return a pair of arrays, or a data set, as something that has a length and yields pairs."""
    has_two_parts = isinstance(side, tuple | list) and len(side) == 2
    is_pair = has_two_parts and not isinstance(side[0], tuple)  # or it lists just two items
    parts = side if is_pair else [side]
    if not all(isinstance(part, Sized) for part in parts):
        raise InputError(
            f"`{name}` must be a pair of images and labels, or a data set that has a length."
        )
    if is_pair:
        images, labels = side
        if len(images) != len(labels):
            raise InputError(f"`{name}` has {len(images):,} images, but {len(labels):,} labels.")
        if hasattr(labels, "to_numpy"):  # going through a DataFrame would give its headings
            labels = labels.to_numpy()
        side = ZippedArrays(images, labels)
    if len(side) == 0:
        raise InputError(f"`{name}` has no images.")
    return side


def _as_names(name: str, values: Any) -> list[str]:
    if isinstance(values, str | Mapping | set) or not isinstance(values, Iterable):
        raise InputError(f"`{name}` must be a list, and not a {type(values).__name__}.")
    try:
        return [as_name(value) for value in values]
    except ValueError as error:
        raise InputError(f"`{name}`: {error}.") from error
