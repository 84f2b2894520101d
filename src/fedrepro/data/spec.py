"""What users type under `dataset:`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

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
MAY_HOLD_NAMES = {"name", "format", "title", "path", "images", "table", "ignore"}


Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda typed: typed if isinstance(typed, list | tuple) else [typed]),
]


class Columns(Settings):
    """The headings of a table of images, where they are not the usual ones."""

    file: str = "file"
    """The column that names each image, with or without its folder and extension."""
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
    """A built-in data set, unofficial files in the format of one, or a user's own images."""

    name: str | None = None
    """Built-in data: fashion-mnist, fashion-mnist-sample, cifar10, cifar100, svhn or isic2018."""
    format: str | None = None
    """The built-in data set whose file format the unofficial files at `path` have."""
    path: Path | None = None
    """The folder of unofficial files."""
    images: Path | None = None
    """A folder of your own images: class folders, or any layout if `table` lists them."""
    title: str | None = Field(None, min_length=1, max_length=100, pattern=r"\S")
    """What reports call your images or unofficial files. They never show a folder's name."""
    table: Path | None = None
    """A CSV file with one row for each of your images."""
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
    subfolders: Literal["groups", "ignore"] | None = None
    """Whether subfolders are groups, such as patients. Null: those of class folders are."""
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
    def _name_alone(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("name", "format")
    @classmethod
    def _known(cls, typed: str | None) -> str | None:
        if typed is None:
            return None
        name = typed.strip().lower()
        if name not in TITLES:
            raise ValueError(f"There is no data set '{typed}'. {suggestion(name, TITLES)}")
        return name

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        isic, stated = self.kind == "isic2018", self.model_fields_set
        own = {"ignore", "unlabelled", "multi_label", "subfolders"} & stated
        mistakes = {
            "Give exactly one of `name`, `format` (with `path`) and `images`.": (
                [self.name, self.format, self.images].count(None) != 2
            ),
            "`format` and `path` go together.": (self.format is None) != (self.path is None),
            "The sample's format is 'fashion-mnist'.": self.format == SAMPLE,
            "`table` needs `images`, the folder that holds them.": self.table and not self.images,
            "`columns` and `missing_images` need a `table`.": (
                not self.table and {"columns", "missing_images"} & stated
            ),
            "`title` is for your own `images` or `path`.": self.title and self.name,
            "`zeros` needs a `table`.": self.zeros and not (self.table or (isic and self.path)),
            f"`{min(own, default='')}` is for your own `images`.": own and not self.images,
            "`split_by` is for isic2018. With a table, set `columns: {group: ...}`.": (
                self.split_by and not isic
            ),
            "This data set has its own test set, so "
            f"`{'` and `'.join(self.unused_with_a_given_split)}` would have no effect.": (
                self.unused_with_a_given_split and not (isic or self.images)
            ),
        }
        if made := [message for message, wrong in mistakes.items() if wrong]:
            raise ValueError(" ".join(made))
        return self

    @property
    def kind(self) -> str:
        """Which reader this data needs: a built-in name, or `images`."""
        return self.name or self.format or "images"

    @property
    def official_name(self) -> str | None:
        """The official data set that these images come from, if any."""
        return "fashion-mnist" if self.name == SAMPLE else self.name

    @property
    def by_lesion(self) -> bool:
        return self.kind == "isic2018" and self.split_by != "image"

    @property
    def unused_with_a_given_split(self) -> list[str]:
        drawn = {"test_share"} if self.max_train or self.max_test else {"test_share", "split_seed"}
        return sorted(drawn & self.model_fields_set)

    def as_published(self) -> Self:
        return self.model_copy(update={"split_by": "image"}) if self.by_lesion else self

    def resolved(self, base: Path) -> Self:
        """The same data, with paths made absolute against the folder `base`."""
        paths = {"path": self.path, "images": self.images, "table": self.table}
        absolute = {key: (base / to.expanduser()).resolve() for key, to in paths.items() if to}
        return self.model_copy(update=absolute)

    def in_brief(self) -> str:
        """Name it by its settings, such as `cifar10 max_train=400`, but by no file's name."""
        values = self.model_dump(mode="json", exclude_defaults=True, exclude=MAY_HOLD_NAMES)
        settings = [f"{key}={value}" for key, value in values.items()]
        return " ".join([self.name or self.shown_title, *settings])

    @property
    def shown_title(self) -> str:
        """A folder's name may be a patient's, so it is in no title."""
        if self.title:
            return self.title
        if self.images:
            return OWN_IMAGES
        if self.format:
            return f"unofficial files in the {TITLES[self.format]} format"
        return TITLES[self.kind]

    def describe(self) -> str:
        """A few words for a table's caption."""
        words = [self.shown_title]
        if self.by_lesion:
            words.append("split by lesion")
        limits = {"training": self.max_train, "test": self.max_test}
        if kept := [f"{count:,} {side}" for side, count in limits.items() if count]:
            words.append(f"subset of at most {' and '.join(kept)} images")
        return ", ".join(words)
