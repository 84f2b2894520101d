"""Has the schemes that deal images to clients. Each returns the client of every image, or -1."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Floats = NDArray[np.float64]
MAX_DRAWS_OF_A_PAIR = 1000


def iid(count: int, clients: int, rng: Generator) -> Ids:
    """Deal the images evenly, at random."""
    return rng.permutation(count) % clients


def shards(labels: Ids, clients: int, per_client: int, rng: Generator) -> Ids:
    """Deal as FedCor's 1SPC and 2SPC do. Images that fill no shard are left over, at random."""
    shard_count = clients * per_client
    shard_size = len(labels) // shard_count
    dealt = rng.permutation(len(labels))[: shard_size * shard_count]
    by_label = dealt[np.argsort(labels[dealt], kind="stable")]
    owners = np.full(len(labels), -1)
    shard_owners = rng.permutation(shard_count) % clients
    owners[by_label] = np.repeat(shard_owners, shard_size)
    return owners


def smallest_sizes(mixtures: Floats, counts: Ids) -> Floats | None:
    """Return the x ≥ 0 of least norm with Σ_k q_k x_k = counts, or None if there is none.

    Here q_k is client k's mix of classes, and x_k its size. This is solved in the dual, which has
    one variable a class: x = max(Qλ, 0).
    """
    from scipy.optimize import minimize, nnls  # slow to import, and only this scheme needs it

    # The dual would take long to find that no x brings every class within half an image.
    _, residual = nnls(mixtures.T, counts, maxiter=100 * len(mixtures))
    if residual > np.sqrt(len(counts)):
        return None
    scale = counts.sum() / len(mixtures)
    wanted = counts / scale

    def dual(multipliers: Floats) -> tuple[float, Floats]:
        sizes = np.maximum(mixtures @ multipliers, 0)
        value = sizes @ sizes / 2 - wanted @ multipliers
        gradient = sizes @ mixtures - wanted
        return value, gradient

    bounds = [(-1e6, 1e6)] * len(counts)  # the dual is unbounded when there is no solution
    options = {"ftol": 0, "gtol": 1e-10, "maxiter": 300}
    best = minimize(dual, np.ones(len(counts)), jac=True, bounds=bounds, options=options)
    sizes: Floats = np.maximum(mixtures @ best.x, 0) * scale
    worst_error = np.abs(sizes @ mixtures - counts).max()
    return sizes if worst_error < 0.5 else None


def dirichlet_clients(labels: Ids, clients: int, concentration: float, rng: Generator) -> Ids:
    """Deal as FedCor's Dir does: each client draws its mix of classes.

    The clients' sizes are then as even as they can be.
    """
    classes, counts = np.unique(labels, return_counts=True)
    mixtures = rng.dirichlet(concentration * counts / counts.sum(), clients)
    sizes = smallest_sizes(mixtures, counts)
    owners = np.full(len(labels), -1)
    if sizes is not None:
        quotas = (mixtures * sizes[:, None]).astype(np.int64)
        for label, count, quota in zip(classes, counts, quotas.T, strict=True):
            leftovers = rng.integers(clients, size=count - quota.sum())
            dealt = np.concatenate([np.repeat(np.arange(clients), quota), leftovers])
            owners[labels == label] = rng.permutation(dealt)
    return owners


def dirichlet_classes(labels: Ids, clients: int, concentration: float, rng: Generator) -> Ids:
    """Deal as CBAFed does: each class draws its shares among the clients that are not yet full."""
    owners = np.full(len(labels), -1)
    sizes = np.zeros(clients, np.int64)
    classes, counts = np.unique(labels, return_counts=True)
    for label, count in zip(classes, counts, strict=True):
        # Zeroing some shares of a Dirichlet and renormalising is a Dirichlet over the rest.
        unfilled = np.flatnonzero(sizes < len(labels) / clients)
        shares = rng.dirichlet(np.full(len(unfilled), concentration))
        cuts = (shares.cumsum()[:-1] * count).astype(np.int64)
        quota = np.diff(cuts, prepend=0, append=count)
        owners[labels == label] = rng.permutation(np.repeat(unfilled, quota))
        sizes[unfilled] += quota
    return owners


def dirichlet_pairs(labels: Ids, clients: int, concentration: float, rng: Generator) -> Ids:
    """Deal as SAGE does: each pair of clients splits an even block, and then sizes are evened."""
    sorted_blocks = []
    for block in np.array_split(rng.permutation(len(labels)), clients // 2):
        halves = _halves_of(labels[block], concentration, rng)
        if halves is None:
            return np.full(len(labels), -1)
        by_half_and_class = np.lexsort((labels[block], halves))
        sorted_blocks.append(block[by_half_and_class])
    owners = np.empty(len(labels), np.int64)
    owners[np.concatenate(sorted_blocks)] = np.arange(len(labels)) * clients // len(labels)
    return owners


def _halves_of(labels: Ids, concentration: float, rng: Generator) -> Ids | None:
    """Deal images to two clients until each has a quarter of them, or return None."""
    for _ in range(MAX_DRAWS_OF_A_PAIR):
        halves = dirichlet_classes(labels, 2, concentration, rng)
        if np.bincount(halves, minlength=2).min() >= len(labels) // 4:
            return halves
    return None
