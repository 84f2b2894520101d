"""What users type under `dataset:`."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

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


class Columns(Settings):
    """The headings of a table of images, where they are not the usual ones."""

    file: str = "file"
    """The column that names each image, with or without its folder and extension."""
    label: str | tuple[str, ...] = "label"
    """The column of class names, or a list of one-hot columns."""
    group: str = "group"
    """The column of patients, lesions or the like, each kept on one side of the split."""
    site: str = "site"
    """The column that says which real client holds each image."""
    split: str = "split"
    """The column that says `train` or `test`."""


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
    table: Path | None = None
    """A CSV file with one row for each of your images."""
    columns: Columns = Columns()
    """The table's headings, where they are not file, label, group, site and split."""
    missing_images: Literal["refuse", "skip"] = "refuse"
    """What to do with rows of the table whose image is not in the folder."""
    split_by: Literal["image", "lesion"] = "image"
    """Whether ISIC's test set is drawn image by image, as published, or lesion by lesion."""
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
        isic = self.kind == "isic2018"
        mistakes = {
            "Give exactly one of `name`, `format` (with `path`) and `images`.": (
                [self.name, self.format, self.images].count(None) != 2
            ),
            "`format` and `path` go together.": (self.format is None) != (self.path is None),
            "The sample's format is 'fashion-mnist'.": self.format == SAMPLE,
            "`table` needs `images`, the folder that holds them.": self.table and not self.images,
            "`columns` and `missing_images` need a `table`.": (
                not self.table and (self.columns != Columns() or self.missing_images != "refuse")
            ),
            "`split_by` is for isic2018. With a table, set `columns: {group: ...}`.": (
                self.split_by != "image" and not isic
            ),
            "This data set has its own test set, so `test_share` does not apply.": (
                self.test_share != type(self).model_fields["test_share"].default
                and not (isic or self.images)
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
    def official(self) -> bool:
        """Whether this is the whole of an official data set."""
        return self.name in FORMATS and not (self.max_train or self.max_test)

    def resolved(self, base: Path) -> Self:
        """The same data, with paths made absolute against the folder `base`."""
        paths = {"path": self.path, "images": self.images, "table": self.table}
        absolute = {key: (base / to.expanduser()).resolve() for key, to in paths.items() if to}
        return self.model_copy(update=absolute)

    def describe(self) -> str:
        """A few words for a table's caption."""
        if self.images:
            words = [f"own images ({self.images.name})"]
        elif self.format:
            words = [f"unofficial files in the {TITLES[self.format]} format"]
        else:
            words = [TITLES[self.kind]]
        if self.split_by == "lesion":
            words.append("split by lesion")
        limits = {"training": self.max_train, "test": self.max_test}
        if kept := [f"{count:,} {side}" for side, count in limits.items() if count]:
            words.append(f"subset of at most {' and '.join(kept)} images")
        return ", ".join(words)
