"""Draws a seeded subset for cut-down runs."""

import numpy as np

from fedrepro.data.prepared import Integers


def subset(labels: Integers, limit: int | None, seed: int) -> Integers:
    """Return the ascending indices of at most `limit` images.

    One image of each class is taken first, and then the classes are kept in proportion.
    """
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    depth = np.empty(len(labels))  # how far down its class's queue each image stands, in 0..1
    for label in np.unique(labels):
        members = labels[shuffled] == label
        depth[members] = np.arange(members.sum()) / members.sum()
    by_depth = shuffled[np.argsort(depth, kind="stable")]
    return np.sort(by_depth[:limit])
