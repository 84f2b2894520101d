"""Checks and describes what users type under `dataset:`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from fedrepro.errors import suggestion
from fedrepro.settings import Settings

SAMPLE = "fashion-mnist-sample"
FORMATS = {
    "fashion-mnist": "Fashion-MNIST",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "svhn": "SVHN",
    "isic2018": "ISIC 2018",
}
TITLES = FORMATS | {SAMPLE: "Fashion-MNIST sample"}
OWN_IMAGES = "own images"
NAMING_SETTINGS = {
    "name",
    "format",
    "title",
    "path",
    "images",
    "arrays",
    "table",
    "ignore",
    "test_folder",
}
"""These settings name the data, or some of its files."""
SETTINGS_FOR_IMAGE_FILES = {
    "ignore",
    "subfolders",
    "folders",
    "test_folder",
    "group_in_name",
    "as_listed",
}
SETTINGS_FOR_OWN_LABELS = {"unlabelled", "multi_label"}
ARRAYS_SOURCE = re.compile(r".+\.(npz|py(:\s*\w*)?)", re.IGNORECASE)
"""Arrays come from an `.npz` file, or from a Python file and perhaps a function in it."""


def _as_list(typed: object) -> object:
    return typed if isinstance(typed, list | tuple) else [typed]


OneOrMore = BeforeValidator(_as_list)
Names = Annotated[tuple[str, ...], OneOrMore]


class Columns(Settings):
    """The headings of a table of images, where they are not the usual ones."""

    file: str = "file"
    """The column that names each image. If there is none of this name, it is found by its cells."""
    label: str | tuple[str, ...] = "label"
    """The column of class names, or a list of one-hot columns."""
    group: str | None = "group"
    """The column of patients or the like, each kept on one side of the split. Null: none is."""
    site: str | None = "site"
    """The column that says which real client holds each image. Null: none does."""
    split: str | None = "split"
    """The column that says `train`, `val` or `test`. Null: none does."""
    ignore: Names = ()
    """Columns that play no part, whatever they look like."""


class DataSpec(Settings):
    """A built-in data set, unofficial files in the format of one, or a user's own data."""

    name: str | None = None
    """Built-in data: fashion-mnist, fashion-mnist-sample, cifar10, cifar100, svhn or isic2018."""
    format: str | None = None
    """The built-in data set whose file format the unofficial files at `path` have."""
    path: Path | None = None
    """The folder of unofficial files."""
    images: Path | None = None
    """A folder of your own images: class folders, or any layout if `table` lists them."""
    arrays: Path | None = None
    """Your own arrays: an `.npz` file, or `file.py:function`. It can stand alone, like a name."""
    title: str | None = Field(None, min_length=1, max_length=100, pattern=r"\S")
    """What reports call your images or unofficial files. They never show a folder's name."""
    table: Annotated[tuple[Path, ...], OneOrMore] | None = Field(None, min_length=1)
    """A CSV file with one row for each of your images. Further files in a list add columns."""
    columns: Columns = Columns()
    """The table's headings, where they are not file, label, group, site and split."""
    missing_images: Literal["refuse", "skip"] = "refuse"
    """What to do with rows of the table whose image is not in the folder."""
    ignore: Names | None = None
    """Files or folders to leave out, by name or by a pattern such as `*_mask.png`."""
    unlabelled: Names | None = None
    """The labels or class folders that mean "no label". An empty list: all of them are classes."""
    zeros: str | None = Field(None, min_length=1)
    """What a row of zeros in one-hot columns means: `unlabelled`, or else the name of a class."""
    multi_label: Literal["skip", "classes"] | None = None
    """Whether images with a label that joins several are left out, or form classes of their own."""
    folders: Literal["site/class", "class/site", "group/class", "any/class"] | None = None
    """What two levels of folders stand for. Null: the top folders are the classes."""
    test_folder: str | None = Field(None, min_length=1)
    """The top folder that is the test set, if its name does not say so."""
    subfolders: Literal["groups", "ignore"] | None = None
    """Whether subfolders are groups, such as patients. Null: those of class folders are."""
    group_in_name: Annotated[tuple[PositiveInt, ...], OneOrMore] | None = None
    """The parts of a file's name that give its group, counted from 1. An empty list: none do."""
    as_listed: bool = False
    """Keep every image, copies too, in the order of its table. A partition file turns this on."""
    split_by: Literal["lesion", "image"] | None = None
    """Whether ISIC's test set is drawn by lesion, or by image as published. Null: by lesion."""
    test_share: float = Field(0.2, gt=0, lt=1)
    """The share of each class held out for testing, where the data gives no split."""
    split_seed: int = Field(0, ge=0)
    """The seed of that split, and of the subsets below."""
    max_train: int | None = Field(None, ge=2)
    """Keep at most this many training images, with the classes in proportion."""
    max_test: int | None = Field(None, ge=1)
    """Keep at most this many test images, with the classes in proportion."""

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, value: object) -> object:
        """Take a text that stands alone for `name`, and a name such as `a.npz` for `arrays`."""
        typed = {"name": value} if isinstance(value, str) else value
        if isinstance(typed, dict) and ARRAYS_SOURCE.fullmatch(str(typed.get("name")).strip()):
            typed = dict(typed)
            typed["arrays"] = typed.pop("name").strip()
        return typed

    @field_validator("name", "format")
    @classmethod
    def _check_built_in_name(cls, typed: str | None) -> str | None:
        if typed is None:
            return None
        name = typed.strip().lower()
        if name not in TITLES:
            raise ValueError(
                f"There is no data set '{typed}'. {suggestion(name, TITLES)} "
                "Your own data is an .npz file, file.py:function, or {images: FOLDER}."
            )
        return name

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        mistakes = [*self._wrong_forms(), *self._misplaced_settings()]
        if mistakes:
            raise ValueError(" ".join(mistakes))
        return self

    def _wrong_forms(self) -> Iterator[str]:
        """Yield what is wrong with the settings that say which data this is."""
        forms = (self.name, self.format, self.images, self.arrays)
        stated_forms = [form for form in forms if form is not None]
        if len(stated_forms) != 1:
            yield "Give exactly one of `name`, `format` (with `path`), `images` and `arrays`."
        if (self.format is None) != (self.path is None):
            yield "`format` and `path` go together."
        if self.format == SAMPLE:
            yield "The sample's format is 'fashion-mnist'."
        if self.arrays and self.arrays.suffix == ".py":
            yield f"Add the function to call, as in {self.arrays}:load."
        elif self.arrays and not ARRAYS_SOURCE.fullmatch(self.arrays.name):
            yield "`arrays` is an .npz file, or file.py:function."

    def _misplaced_settings(self) -> Iterator[str]:
        """Yield a sentence for each setting that is of no use with this form of data."""
        stated = self.model_fields_set
        is_isic = self.kind == "isic2018"
        misplaced = set()
        if not self.images:
            misplaced |= SETTINGS_FOR_IMAGE_FILES & stated
        if not self.is_own:
            misplaced |= SETTINGS_FOR_OWN_LABELS & stated
        if misplaced:
            yield f"`{min(misplaced)}` is for your own `images`."
        if self.table and not self.images:
            yield "`table` needs `images`, the folder that holds them."
        if self.table and (self.folders or self.test_folder):
            yield "`folders` and `test_folder` are for class folders, and not for a `table`."
        if not self.table and {"columns", "missing_images"} & stated:
            yield "`columns` and `missing_images` need a `table`."
        if self.title and self.name:
            yield "`title` is for your own `images`, `arrays` or `path`."
        if self.zeros and not (self.table or (is_isic and self.path)):
            yield "`zeros` needs a `table`."
        if self.split_by and not is_isic:
            yield "`split_by` is for isic2018. With a table, set `columns: {group: ...}`."
        if self.unused_with_a_given_split and not (is_isic or self.images):
            unused = "` and `".join(self.unused_with_a_given_split)
            yield f"This data set has its own test set, so `{unused}` would have no effect."

    @property
    def kind(self) -> str:
        """Return which reader this data needs: a built-in name, `images` or `arrays`."""
        own_kind = "arrays" if self.arrays else "images"
        return self.name or self.format or own_kind

    @property
    def is_own(self) -> bool:
        """Return whether these are a user's images, in none of the official formats."""
        return bool(self.images or self.arrays)

    @property
    def keeps_every_image(self) -> bool:
        """Return whether the images stay in their order, and copies stay among them."""
        return self.as_listed or bool(self.arrays)

    @property
    def official_name(self) -> str | None:
        """Return the official data set that these images come from, if any."""
        return "fashion-mnist" if self.name == SAMPLE else self.name

    @property
    def by_lesion(self) -> bool:
        """Return whether this is ISIC, with each lesion on one side of the split."""
        return self.kind == "isic2018" and self.split_by != "image"

    @property
    def unused_with_a_given_split(self) -> list[str]:
        """Return the stated settings that have no effect if the data has its own test set."""
        unused = {"test_share"}
        draws_a_subset = self.max_train or self.max_test
        if not draws_a_subset:
            unused.add("split_seed")
        return sorted(unused & self.model_fields_set)

    def as_published(self) -> Self:
        """Return the same data, split as in CBAFed's paper, which split ISIC image by image."""
        return self.model_copy(update={"split_by": "image"}) if self.by_lesion else self

    def resolved(self, base: Path) -> Self:
        """Return the same data, with paths made absolute against the folder `base`."""

        def absolute(path: Path) -> Path:
            return (base / path.expanduser()).resolve()

        paths = {"path": self.path, "images": self.images, "arrays": self.arrays}
        changes: dict[str, object] = {name: absolute(path) for name, path in paths.items() if path}
        if self.table:
            changes["table"] = tuple(map(absolute, self.table))
        return self.model_copy(update=changes)

    def in_brief(self) -> str:
        """Name the data by its settings, as in `cifar10 max_train=400`, but by no file's name."""
        values = self.model_dump(mode="json", exclude_defaults=True, exclude=NAMING_SETTINGS)
        settings = [f"{key}={value}" for key, value in values.items()]
        return " ".join([self.name or self.shown_title, *settings])

    @property
    def shown_title(self) -> str:
        """Return what reports call the data. That is no folder's name, which may be a patient's."""
        if self.title:
            return self.title
        if self.is_own:
            return OWN_IMAGES
        if self.format:
            return f"unofficial files in the {TITLES[self.format]} format"
        return TITLES[self.kind]

    def describe(self) -> str:
        """Return a few words for a table's caption."""
        words = [self.shown_title]
        if self.by_lesion:
            words.append("split by lesion")
        limits = {"training": self.max_train, "test": self.max_test}
        kept = [f"{count:,} {side}" for side, count in limits.items() if count]
        if kept:
            words.append(f"subset of at most {' and '.join(kept)} images")
        return ", ".join(words)
