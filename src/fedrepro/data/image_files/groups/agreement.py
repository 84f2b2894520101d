"""Decides whether some values go with the label, as patients' ids do.

A model can then tell a test image's label by recognising its patient. The functions take a value
and a label for each image, both numbered from 0.
"""

import numpy as np

from fedrepro.data.prepared import Integers

FEW_VALUES = 20
"""Up to this many values may be categories, and must go with the label strongly. More need less."""
STRONG_KAPPA = 0.5
"""Strong agreement closes this share of the gap from chance to full agreement."""
ENOUGH_REPEATED = 0.1
"""Full agreement needs no further test if this share of the images have a value that repeats."""
SHUFFLES = 30
STANDARD_ERRORS = 4


def agreement(values: Integers, labels: Integers) -> float:
    """Return how often two images that share a value share their label. Each value has one vote."""
    class_count = labels.max() + 1
    cells, cell_sizes = np.unique(values * class_count + labels, return_counts=True)
    agreeing_pairs = np.bincount(cells // class_count, weights=cell_sizes * (cell_sizes - 1))
    sizes = np.bincount(values)
    pairs = sizes * (sizes - 1)
    repeats = pairs > 0
    return float(np.mean(agreeing_pairs[repeats] / pairs[repeats]))


def goes_with_label(values: Integers, labels: Integers) -> bool:
    """Return whether images that share a value share their label more than chance explains."""
    sizes = np.bincount(values)
    value_count = len(sizes)
    class_count = len(np.unique(labels))
    # With no more values than classes, the values are just other names for those.
    if not 1 < class_count < value_count < len(values):
        return False

    observed = agreement(values, labels)
    by_chance = agreement(np.zeros_like(values), labels)
    kappa = (observed - by_chance) / (1 - by_chance)
    if kappa < STRONG_KAPPA * min(1, FEW_VALUES / value_count):
        return False
    if observed == 1 and sizes[sizes > 1].sum() >= ENOUGH_REPEATED * len(values):
        return True  # a small table can show no more than this
    return observed - by_chance > STANDARD_ERRORS * _spread_by_chance(values, labels)


def _spread_by_chance(values: Integers, labels: Integers) -> float:
    """Return the standard deviation of the agreement over shuffled labels."""
    rng = np.random.default_rng(0)
    agreements = [agreement(values, rng.permutation(labels)) for _ in range(SHUFFLES)]
    return float(np.std(agreements))
