"""Serves the selectors that compare clients by their updates."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fedrepro.engine.algorithm import Cohort

if TYPE_CHECKING:
    from torch import Tensor

    from fedrepro.engine.server import Server

Array = NDArray[np.float64]
CHUNK = 2**20
"""Only this many numbers are in float64 at once, so that they stay in the processor's cache."""


def inner_products(some: Tensor, others: Tensor) -> Array:
    """Return the inner product of each row of `some` with each row of `others`, in float64."""
    width = max(CHUNK // len(others), 1)
    products = some.new_zeros(len(some), len(others)).double()
    for first, second in zip(some.split(width, 1), others.split(width, 1), strict=True):
        products.addmm_(first.double(), second.double().T)
    return np.asarray(products.cpu().numpy())


def remember(vectors: Tensor, products: Array, latest: dict[int, Tensor]) -> None:
    """Replace some clients' rows of `vectors`, and compute only their `products` again."""
    ids = list(latest)
    for id, vector in latest.items():
        vectors[id] = vector
    products[ids] = inner_products(vectors[ids], vectors)
    products[:, ids] = products[ids].T


def angles(products: Array) -> Array:
    """Return the angles between vectors with these inner products. A zero vector's are all 0."""
    norms = np.sqrt(products.diagonal())
    scale = np.outer(norms, norms)
    cosines = np.divide(products, scale, out=np.ones_like(scale), where=scale > 0)
    np.fill_diagonal(cosines, 1)
    return np.asarray(np.arccos(cosines.clip(-1, 1)))


def distances(products: Array) -> Array:
    """Return the Euclidean distances between vectors with these inner products."""
    squares = products.diagonal()
    return np.asarray(np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0)))


def ward(matrix: Array) -> Array:
    """Return SciPy's tree of joins. As in the releases, a client's point is its row of `matrix`."""
    from scipy.cluster.hierarchy import linkage  # slow to import, and planning does not need it
    from scipy.spatial.distance import pdist

    return np.asarray(linkage(pdist(matrix), "ward"))


def members(tree: Array) -> list[list[int]]:
    """Return the clients under each node: the leaves first, and then the joins in their order."""
    nodes = [[id] for id in range(len(tree) + 1)]
    for left, right in tree[:, :2].astype(int):
        nodes.append(sorted(nodes[left] + nodes[right]))
    return nodes


def sweep(server: Server, has_trained: NDArray[np.bool_], count: int) -> Cohort:
    """Draw uniformly from the clients that have never trained, and fill up from the rest."""
    order = server.rng().permutation(server.clients)
    untrained_first = np.argsort(has_trained[order], kind="stable")
    return order[untrained_first[:count]]
