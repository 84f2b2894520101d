"""Find the images that show one picture, even if it was compressed or resized."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fedrepro.data.image_files.inspection import THUMBNAIL_SIDE, ImageInfo
from fedrepro.data.prepared import Integers

Thumbnails = NDArray[np.uint8]  # (count, pixels)

OF_CONTRAST = 1 / 5
"""A copy differs by less than this share of the picture's own standard deviation."""
OF_CROWD, CROWD = 1 / 3, 8
"""It also differs by less than a third of what the eighth nearest image does, itself included.

So the look-alikes of a data set, such as its many plain trousers, are no copies of each other.
"""
GLANCE = {"k": CROWD, "eps": 4}
CLOSER_LOOK = {"k": 6 * CROWD, "eps": 2}
"""Both searches may miss a neighbour that is not much nearer, which keeps their time linear."""
BLOCKS = 4
BATCH = 250


def copies_among(infos: Sequence[ImageInfo]) -> dict[str, str]:
    """Map the pixel digest of each near copy to that of the first image of its picture."""
    # SciPy is slow to import, and the answer is remembered.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    distinct = {info.pixel_digest: info for info in infos}
    digests = sorted(distinct)  # so that the order of the images does not matter
    count = len(digests)
    if count < 2:
        return {}
    pixels = b"".join(distinct[digest].thumbnail for digest in digests)
    pairs = near_pairs(np.frombuffer(pixels, np.uint8).reshape(count, -1))
    graph = coo_array((np.ones(len(pairs)), pairs.T), shape=(count, count))
    _, pictures = connected_components(graph, directed=False)
    _, firsts = np.unique(pictures, return_index=True)
    originals = [digests[first] for first in firsts[pictures]]
    return {copy: first for copy, first in zip(digests, originals, strict=True) if copy != first}


def near_pairs(thumbnails: Thumbnails) -> Integers:
    """Return the positions of each two thumbnails that show one picture, a pair to a row."""
    from scipy.spatial import KDTree

    outlines = outlines_of(thumbnails)
    tree = KDTree(outlines)

    def search(images: Integers, k: int, eps: float) -> Integers:
        pairs = [np.empty((0, 2), np.int64)]
        for start in range(0, len(images), BATCH):
            batch = images[start : start + BATCH]
            _, neighbours = tree.query(outlines[batch], min(k, len(thumbnails)), eps=eps)
            is_copy = are_copies(thumbnails[batch], thumbnails[neighbours])
            rows, columns = np.nonzero(is_copy & (neighbours != batch[:, None]))
            pairs.append(np.column_stack([batch[rows], neighbours[rows, columns]]))
        return np.concatenate(pairs)

    suspects = search(tree.indices, **GLANCE)[:, 0]  # in the tree's own order, it is faster
    return search(np.unique(suspects), **CLOSER_LOOK)


def outlines_of(thumbnails: Thumbnails) -> Integers:
    """Reduce each to a few nearly independent numbers. As integers, all machines agree on them."""
    from scipy.linalg import hadamard

    side = THUMBNAIL_SIDE // BLOCKS
    blocks = thumbnails.reshape(-1, BLOCKS, side, BLOCKS, side).sum(axis=(2, 4), dtype=np.int64)
    outlines: Integers = blocks.reshape(len(thumbnails), -1) @ hadamard(BLOCKS**2)
    return outlines


def are_copies(thumbnails: Thumbnails, neighbours: Thumbnails) -> NDArray[np.bool_]:
    """Say of each thumbnail's neighbours which show the same picture."""
    differences = neighbours.astype(np.int32) - thumbnails[:, None]
    distances = np.sqrt(np.einsum("ijk,ijk->ij", differences, differences) / thumbnails.shape[1])
    limits = OF_CONTRAST * thumbnails.std(axis=1)
    if neighbours.shape[1] >= CROWD:
        limits = np.minimum(limits, OF_CROWD * np.sort(distances)[:, CROWD - 1])
    is_near: NDArray[np.bool_] = distances < limits[:, None]
    return is_near
