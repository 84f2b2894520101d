"""Holds what planning knows of a data set, and shows of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fedrepro.errors import few_of

NO_SITE = "(no site)"
GIVEN_SPLIT = "given by the data"


@dataclass(frozen=True)
class Summary:
    """A summary is what planning knows of a data set, without its images."""

    digest: str
    """A digest of a user's data, or the name of a built-in data set."""
    train: int
    test: int
    classes: str
    """The classes and their sizes, in words."""
    split: str = GIVEN_SPLIT
    """Where the split comes from, in words."""
    has_fixed_positions: bool = True
    """Whether the training images are all that the data lists as such, and no draw or part."""
    class_count: int = 10
    channels: int = 3
    validation: int = 0
    """The number of images in a validation split that the data itself gives."""
    unlabelled: int = 0
    sites: dict[str, int] = field(default_factory=dict)
    """The number of training images at each site."""
    test_sites: dict[str, list[int]] = field(default_factory=dict)
    """The positions of each site's images in the test set. No key depends on them."""
    labelled_sites: list[str] = field(default_factory=list)
    clients: int | None = None
    """The number of clients that the sites make. A site with and without labels makes two."""
    labels: list[int] = field(default_factory=list)
    """The labels of the training images, if the data has been read."""
    copies: str = ""
    """How many images are copies of others, in words."""
    passed_over: dict[str, int] = field(default_factory=dict)
    """How many things were not used, by the reason."""
    pixel_features: list[str] = field(default_factory=list)
    """What is unusual in the images' pixels, such as `transparent`. Corrections ask about it."""
    implied_groups: str | None = None
    """A digest of the groups, if subfolders, copies or a column add to those that are named."""
    withheld_permissions: int = 0
    """The permissions that whatever is made from the data must lack."""

    def in_words(self) -> dict[str, str]:
        """Return the lines that show the data to a user, by their headings."""
        passed_over = [f"{reason}: {count:,}" for reason, count in self.passed_over.items()]
        lines = {
            "Images": self._sizes_in_words(),
            "Classes": self.classes,
            "Sites": with_counts(self.sites),
            "Split": self.split,
            "Copies": self.copies,
            "Passed over": "; ".join(passed_over),
        }
        return {heading: text for heading, text in lines.items() if text}

    def _sizes_in_words(self) -> str:
        words = f"{self.train:,} for training"
        if self.unlabelled:
            words += f" ({self.unlabelled:,} of them unlabelled)"
        if self.validation:
            words += f", {self.validation:,} for validation"
        return f"{words}, {self.test:,} for test"


def with_counts(counts: Mapping[str, int]) -> str:
    """List names with their numbers of images, as in `cat (12), dog (7)`."""
    items = [f"{name} ({count:,})" for name, count in counts.items()]
    return few_of(items, limit=100)


def left_by_subset(count: int) -> dict[str, int]:
    """Return the entry of `passed_over` for so many images that a subset leaves out."""
    return {"images beyond `max_train` or `max_test`": count} if count else {}
