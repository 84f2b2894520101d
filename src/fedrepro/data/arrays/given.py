"""The sides of a data set as a user gives them, to be read an image at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from fedrepro.data.arrays.items import name_of, picture_of
from fedrepro.data.image_files.listing import TEST, TRAIN, VALIDATION
from fedrepro.data.image_files.pictures import Picture
from fedrepro.errors import InputError, suggestion

SIDES = {"train": TRAIN, "val": VALIDATION, "test": TEST}
"""By the names that users give them."""
PER_IMAGE = ("groups", "sites")
EXTRAS = ["classes", *(f"{side}_{extra}" for side in SIDES for extra in PER_IMAGE)]


class Item(NamedTuple):
    picture: Picture
    label: str


@dataclass(frozen=True)
class Pairs:
    """An array of images beside an array of labels."""

    images: Any
    labels: Any

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.images, self.labels, strict=False)


@dataclass(frozen=True)
class Given:
    sides: dict[str, Any]
    """Each has a length, and its items are an image and a label."""
    extras: dict[str, list[str]]
    """The classes, and each side's groups and sites, as far as they are given."""
    unused: list[str] = field(default_factory=list)
    describe: Callable[[Exception], str] = str
    """Says what an error in reading is, and where in the user's code."""

    def items(self, side: str) -> Iterator[Item]:
        count, position = len(self.sides[side]), 0
        try:
            for item in islice(self.sides[side], count):
                yield as_item(item)
                position += 1
        except Exception as error:
            raise InputError(f"{side}[{position}]: {self.describe(error)}.") from error
        if position < count:
            raise InputError(f"`{side}` has a length of {count:,}, but ends at item {position:,}.")


def as_item(item: Any) -> Item:
    if not isinstance(item, tuple | list):
        raise ValueError(f"it is a {type(item).__name__}, and not a pair of an image and a label")
    if len(item) != 2:
        raise ValueError(f"it has {len(item)} parts, and not just an image and a label")
    return Item(picture_of(item[0]), name_of(item[1]))


def sides_and_extras(data: Any) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """Check all that can be checked of a user's dict without reading an image."""
    if not isinstance(data, Mapping):
        raise InputError(f"it gives a {type(data).__name__}, and not a dict of `train` and `test`.")
    data = {name: value for name, value in data.items() if value is not None}
    known = [*SIDES, *EXTRAS]
    if unknown := [str(name) for name in data if name not in known]:
        raise InputError(f"'{unknown[0]}' has no meaning. {suggestion(unknown[0], known)}")
    if lacking := {"train", "test"} - data.keys():
        raise InputError(f"it gives no `{min(lacking)}`.")
    own_classes = {str(data[side].classes) for side in data if hasattr(data[side], "classes")}
    if len(own_classes) > 1:
        raise InputError(
            "its data sets have different `classes`, so one number would stand for two of them. "
            "Give each the same, or read class folders with `dataset: {images: FOLDER}`."
        )
    sides = {side: as_side(side, data[side]) for side in SIDES if side in data}
    extras = {name: as_names(name, data[name]) for name in EXTRAS if name in data}
    for name, values in extras.items():
        side = name.partition("_")[0]
        count = len(sides.get(side, ()))
        if side in SIDES and len(values) != count:
            raise InputError(f"`{name}` has {len(values):,} values, for {count:,} images.")
    classes = extras.get("classes", [])
    if len(set(classes) - {""}) < len(classes):
        raise InputError("`classes` must give each class a name of its own.")
    return sides, extras


def as_side(name: str, side: Any) -> Any:
    has_two_parts = isinstance(side, tuple | list) and len(side) == 2
    is_pair = has_two_parts and not isinstance(side[0], tuple)  # or it lists just two items
    if not all(isinstance(part, Sized) for part in (side if is_pair else [side])):
        raise InputError(
            f"`{name}` must be a pair of images and labels, or a data set that has a length."
        )
    if is_pair:
        images, labels = side
        if len(images) != len(labels):
            raise InputError(f"`{name}` has {len(images):,} images, but {len(labels):,} labels.")
        # Going through a DataFrame would give its headings.
        side = Pairs(images, labels.to_numpy() if hasattr(labels, "to_numpy") else labels)
    if not len(side):
        raise InputError(f"`{name}` has no images.")
    return side


def as_names(name: str, values: Any) -> list[str]:
    if isinstance(values, str | Mapping | set) or not isinstance(values, Iterable):
        raise InputError(f"`{name}` must be a list, and not a {type(values).__name__}.")
    try:
        return list(map(name_of, values))
    except ValueError as error:
        raise InputError(f"`{name}`: {error}.") from error
