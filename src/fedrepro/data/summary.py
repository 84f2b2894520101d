"""What planning knows of a data set, and shows of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fedrepro.errors import few_of

NO_SITE = "(no site)"
GIVEN_SPLIT = "given by the data"


@dataclass(frozen=True)
class Summary:
    digest: str
    train: int
    test: int
    classes: str
    split: str = GIVEN_SPLIT
    has_fixed_positions: bool = True
    """Whether the training images are all that the data lists as such, and no draw or part."""
    class_count: int = 10
    channels: int = 3
    validation: int = 0
    """The images of a validation split that the data itself gives."""
    unlabelled: int = 0
    sites: dict[str, int] = field(default_factory=dict)
    """Each one's training images."""
    test_sites: dict[str, list[int]] = field(default_factory=dict)
    """The positions of each one's images in the test set. No key depends on them."""
    labelled_sites: list[str] = field(default_factory=list)
    clients: int | None = None
    """How many its sites make. One with and without labels makes two."""
    labels: list[int] = field(default_factory=list)
    """Those of the training images, if the data has been read."""
    copies: str = ""
    passed_over: dict[str, int] = field(default_factory=dict)
    traits: list[str] = field(default_factory=list)
    """What corrections ask about."""
    implied_groups: str | None = None
    """A digest of the groups, if subfolders, copies or a column add to those that are named."""
    closed: int = 0
    """The permissions that whatever is made from the data must lack."""

    def in_words(self) -> dict[str, str]:
        unlabelled = f" ({self.unlabelled:,} of them unlabelled)" if self.unlabelled else ""
        validation = f"{self.validation:,} for validation, " if self.validation else ""
        lines = {
            "Images": f"{self.train:,} for training{unlabelled}, {validation}"
            f"{self.test:,} for test",
            "Classes": self.classes,
            "Sites": with_counts(self.sites),
            "Split": self.split,
            "Copies": self.copies,
            "Passed over": "; ".join(f"{why}: {n:,}" for why, n in self.passed_over.items()),
        }
        return {heading: text for heading, text in lines.items() if text}


def with_counts(images: Mapping[str, int]) -> str:
    return few_of((f"{name} ({count:,})" for name, count in images.items()), limit=100)


def left_by_subset(count: int) -> dict[str, int]:
    return {"images beyond `max_train` or `max_test`": count} if count else {}
