"""Whether some values repeat and go with the label, as patients' ids do.

A model can then tell a test image's label by recognising its patient.
"""

import numpy as np

from fedrepro.data.prepared import Integers

STRONG = 0.5
FEW_VALUES = 20
"""So few may be categories, and must go with the label strongly. For more, less is enough."""
SHUFFLES, STANDARD_ERRORS = 30, 4
MANY_IMAGES = 0.1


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
