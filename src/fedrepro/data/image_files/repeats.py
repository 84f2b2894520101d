"""Whether some values repeat and go with the label, as patients' ids do.

A model can then tell a test image's label by recognising its patient.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedrepro.data.image_files.split import numbered
from fedrepro.data.prepared import Integers

STRONG = 0.5
FEW_VALUES = 20
"""So few may be categories, and must go with the label strongly. For more, less is enough."""
SHUFFLES, STANDARD_ERRORS = 30, 4
MANY_IMAGES = 0.1


@dataclass(frozen=True)
class Grouping:
    """A value for each image, which may be its group. An empty one says nothing."""

    values: list[str]

    @cached_property
    def sizes(self) -> Counter[str]:
        return Counter(filter(None, self.values))

    @cached_property
    def repeated(self) -> list[str]:
        return [value for value, size in self.sizes.items() if size > 1]

    @property
    def are_categories(self) -> bool:
        """Whether they are a few words that each name many images, as diagnoses are."""
        if not len(self.sizes) <= FEW_VALUES < self.sizes.total() / len(self.sizes):
            return False
        return all(len(value) > 1 and not any(map(str.isdigit, value)) for value in self.sizes)

    def spans(self, other: "Grouping") -> bool:
        """Whether the images of one of its values have several of the other's."""
        pairs = {pair for pair in zip(self.values, other.values, strict=True) if pair[0]}
        return len(pairs) > len(self.sizes)

    def is_like(self, other: "Grouping") -> bool:
        return len(self.sizes) == len(other.sizes) and not self.spans(other)

    def goes_with(self, labels: Sequence[str], units: Sequence[Hashable]) -> bool:
        """Images of one unit stay together anyway, and so count once."""
        cases = dict.fromkeys(zip(self.values, labels, units, strict=True))
        known = [(value, label) for value, label, _ in cases if value and label]
        values = np.array(numbered(value for value, _ in known), np.int64)
        classes = np.array(numbered(label for _, label in known), np.int64)
        return goes_with_label(values, classes)


def agreement(values: Integers, labels: Integers) -> float:
    """Return how often two images that share a value share their label. Each value has one vote."""
    classes = labels.max() + 1
    cells, counts = np.unique(values * classes + labels, return_counts=True)
    agreeing_pairs = np.bincount(cells // classes, weights=counts * (counts - 1))
    sizes = np.bincount(values)
    pairs = sizes * (sizes - 1)
    return float(np.mean(agreeing_pairs[pairs > 0] / pairs[pairs > 0]))


def goes_with_label(values: Integers, labels: Integers) -> bool:
    """Both are numbered from 0. No more values than classes are just other names for those."""
    sizes = np.bincount(values)
    classes = len(np.unique(labels))
    if not (1 < classes < len(sizes) < len(values)):
        return False
    observed = agreement(values, labels)
    by_chance = agreement(np.zeros_like(values), labels)
    kappa = (observed - by_chance) / (1 - by_chance)
    if kappa < STRONG * min(1, FEW_VALUES / len(sizes)):
        return False
    if observed == 1 and sizes[sizes > 1].sum() >= MANY_IMAGES * len(values):
        return True  # a small table can show no more than this
    return observed - by_chance > STANDARD_ERRORS * spread_by_chance(values, labels)


def spread_by_chance(values: Integers, labels: Integers) -> float:
    rng = np.random.default_rng(0)
    return float(np.std([agreement(values, rng.permutation(labels)) for _ in range(SHUFFLES)]))
