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
    """A user's data is known by a digest of its content, and a built-in data set by its name."""
    train: int
    test: int
    classes: str
    """This text lists the classes and their sizes."""
    split: str = GIVEN_SPLIT
    """This text says where the split comes from."""
    has_fixed_positions: bool = True
    """Positions are fixed if the data gives its own split, and none of its rows is left out."""
    class_count: int = 10
    channels: int = 3
    validation: int = 0
    """The data's own validation split has this many images."""
    unlabelled: int = 0
    sites: dict[str, int] = field(default_factory=dict)
    """Each site is listed with its number of training images."""
    test_sites: dict[str, list[int]] = field(default_factory=dict)
    """Each site is listed with the positions of its test images. No key depends on them."""
    labelled_sites: list[str] = field(default_factory=list)
    clients: int | None = None
    """The sites make this many clients. A site with and without labels makes two."""
    labels: list[int] = field(default_factory=list)
    """The training images' labels are known only if the data has been read."""
    copies: str = ""
    """This text says how many images are copies of others."""
    passed_over: dict[str, int] = field(default_factory=dict)
    """The things that were not used are counted by reason."""
    pixel_features: list[str] = field(default_factory=list)
    """A pixel feature is something unusual, such as `transparent`, that corrections ask about."""
    implied_groups: str | None = None
    """The groups have a digest if subfolders, copies or a column add to those that are named."""
    denied_permissions: int = 0
    """Whatever is made from the data must lack these permissions."""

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
