"""Finds the images that show one picture, even if it was compressed or resized.

SciPy is slow to import, and a memo keeps the answer, so only the functions that need it import it.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fedrepro.data.image_files.inspection import THUMBNAIL_SIDE, ImageInfo
from fedrepro.data.image_files.listing import Entry
from fedrepro.data.memo import Memo, digest_of
from fedrepro.data.prepared import Integers

Thumbnails = NDArray[np.uint8]  # (count, pixels)

SHARE_OF_CONTRAST = 1 / 5
"""A copy differs by less than this share of the picture's own standard deviation."""
CROWD = 8
SHARE_OF_CROWD = 1 / 3
"""A copy also differs by under a third of what the eighth nearest image does, itself included.

So the look-alikes of a data set, such as its many plain trousers, are no copies of each other.
"""
BLOCKS_PER_SIDE = 4
BATCH_SIZE = 250


def with_picture_ids(entries: list[Entry], infos: dict[str, ImageInfo], memo: Memo) -> list[Entry]:
    """Give the entries that are copies of each other the same `picture_id`."""
    all_infos = list(infos.values())
    stamp = digest_of([info.pixel_digest for info in all_infos])
    originals = memo.recall("/copies", stamp, partial(_originals_of_copies, all_infos))
    identified = []
    for entry in entries:
        digest = infos[entry.name].pixel_digest
        identified.append(entry._replace(picture_id=originals.get(digest, digest)))
    return identified


def _originals_of_copies(infos: Sequence[ImageInfo]) -> dict[str, str]:
    """Map the pixel digest of each near copy to that of the first image of its picture."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    info_by_digest = {info.pixel_digest: info for info in infos}
    digests = sorted(info_by_digest)  # so that the order of the images does not matter
    count = len(digests)
    if count < 2:
        return {}
    pixels = b"".join(info_by_digest[digest].thumbnail for digest in digests)
    thumbnails = np.frombuffer(pixels, np.uint8).reshape(count, -1)

    pairs = _pairs_of_copies(thumbnails)
    graph = coo_array((np.ones(len(pairs)), pairs.T), shape=(count, count))
    _, picture_of_image = connected_components(graph, directed=False)
    _, first_image_of_picture = np.unique(picture_of_image, return_index=True)
    originals = [digests[first] for first in first_image_of_picture[picture_of_image]]
    return {copy: first for copy, first in zip(digests, originals, strict=True) if copy != first}


def _pairs_of_copies(thumbnails: Thumbnails) -> Integers:
    """Return the positions of each two thumbnails that show one picture, a pair to a row."""
    from scipy.spatial import KDTree

    outlines = _outlines_of(thumbnails)
    tree = KDTree(outlines)

    def search(images: Integers, neighbour_count: int, tolerance: float) -> Integers:
        """Pair these images with the copies among their neighbours.

        A search may miss a neighbour that is not much nearer, which keeps its time linear.
        """
        neighbour_count = min(neighbour_count, len(thumbnails))
        pairs = [np.empty((0, 2), np.int64)]
        for start in range(0, len(images), BATCH_SIZE):
            batch = images[start : start + BATCH_SIZE]
            _, neighbours = tree.query(outlines[batch], neighbour_count, eps=tolerance)
            is_copy = _are_copies(thumbnails[batch], thumbnails[neighbours])
            is_another = neighbours != batch[:, None]
            rows, columns = np.nonzero(is_copy & is_another)
            pairs.append(np.column_stack([batch[rows], neighbours[rows, columns]]))
        return np.concatenate(pairs)

    # A glance at every image, which is fastest in the tree's own order, and then a closer look.
    suspect_pairs = search(tree.indices, neighbour_count=CROWD, tolerance=4)
    suspects = np.unique(suspect_pairs[:, 0])
    return search(suspects, neighbour_count=6 * CROWD, tolerance=2)


def _outlines_of(thumbnails: Thumbnails) -> Integers:
    """Reduce each thumbnail to a few nearly independent integers, on which all machines agree."""
    from scipy.linalg import hadamard

    block_side = THUMBNAIL_SIDE // BLOCKS_PER_SIDE
    blocks = thumbnails.reshape(-1, BLOCKS_PER_SIDE, block_side, BLOCKS_PER_SIDE, block_side)
    block_sums = blocks.sum(axis=(2, 4), dtype=np.int64).reshape(len(thumbnails), -1)
    outlines: Integers = block_sums @ hadamard(BLOCKS_PER_SIDE**2)
    return outlines


def _are_copies(thumbnails: Thumbnails, neighbours: Thumbnails) -> NDArray[np.bool_]:
    """Say of each thumbnail's neighbours which show the same picture."""
    differences = neighbours.astype(np.int32) - thumbnails[:, None]
    sums_of_squares = np.einsum("ijk,ijk->ij", differences, differences)
    distances = np.sqrt(sums_of_squares / thumbnails.shape[1])
    limits = SHARE_OF_CONTRAST * thumbnails.std(axis=1)
    if neighbours.shape[1] >= CROWD:
        distance_of_crowd = np.sort(distances)[:, CROWD - 1]
        limits = np.minimum(limits, SHARE_OF_CROWD * distance_of_crowd)
    is_near: NDArray[np.bool_] = distances < limits[:, None]
    return is_near
