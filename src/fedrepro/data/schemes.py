"""The ways of dealing images to clients. Each returns the client of every image, or -1."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Array = NDArray[np.float64]
MAX_DRAWS_OF_A_PAIR = 1000


def iid(count: int, clients: int, rng: Generator) -> Ids:
    return rng.permutation(count) % clients


def shards(labels: Ids, clients: int, per_client: int, rng: Generator) -> Ids:
    """FedCor's 1SPC and 2SPC. Images that fill no shard are left over, chosen at random."""
    total = clients * per_client
    size = len(labels) // total
    dealt = rng.permutation(len(labels))[: size * total]
    by_label = dealt[np.argsort(labels[dealt], kind="stable")]
    owners = np.full(len(labels), -1)
    owners[by_label] = np.repeat(rng.permutation(total) % clients, size)
    return owners


def smallest_sizes(mixtures: Array, counts: Ids) -> Array | None:
    """The x ≥ 0 of least norm with Σ_k q_k x_k = counts, or None if there is none.

    Solved in the dual, which has one variable a class: x = max(Qλ, 0).
    """
    from scipy.optimize import minimize, nnls  # slow to import, and only this scheme needs it

    # The dual would take long to find that no x brings every class within half an image.
    if nnls(mixtures.T, counts, maxiter=100 * len(mixtures))[1] > np.sqrt(len(counts)):
        return None
    scale = counts.sum() / len(mixtures)
    wanted = counts / scale

    def dual(multipliers: Array) -> tuple[float, Array]:
        sizes = np.maximum(mixtures @ multipliers, 0)
        return sizes @ sizes / 2 - wanted @ multipliers, sizes @ mixtures - wanted

    bounds = [(-1e6, 1e6)] * len(counts)  # the dual is unbounded when there is no solution
    options = {"ftol": 0, "gtol": 1e-10, "maxiter": 300}
    best = minimize(dual, np.ones(len(counts)), jac=True, bounds=bounds, options=options)
    sizes: Array = np.maximum(mixtures @ best.x, 0) * scale
    return sizes if np.abs(sizes @ mixtures - counts).max() < 0.5 else None


def dirichlet_clients(labels: Ids, clients: int, concentration: float, rng: Generator) -> Ids:
    """FedCor's Dir: each client draws its mix of classes, and sizes are as even as they can be."""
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
    """CBAFed's partition: each class draws its shares among the clients that are not yet full."""
    owners = np.full(len(labels), -1)
    held = np.zeros(clients, np.int64)
    for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
        # Zeroing some shares of a Dirichlet and renormalising is a Dirichlet over the rest.
        unfilled = np.flatnonzero(held < len(labels) / clients)
        shares = rng.dirichlet(np.full(len(unfilled), concentration))
        cuts = (shares.cumsum()[:-1] * count).astype(np.int64)
        quota = np.diff(cuts, prepend=0, append=count)
        owners[labels == label] = rng.permutation(np.repeat(unfilled, quota))
        held[unfilled] += quota
    return owners


def dirichlet_pairs(labels: Ids, clients: int, concentration: float, rng: Generator) -> Ids:
    """SAGE's partition: each pair of clients splits an even block, then sizes are evened."""
    lists = []
    for block in np.array_split(rng.permutation(len(labels)), clients // 2):
        for _ in range(MAX_DRAWS_OF_A_PAIR):
            halves = dirichlet_classes(labels[block], 2, concentration, rng)
            if np.bincount(halves, minlength=2).min() >= len(block) // 4:
                break
        else:
            return np.full(len(labels), -1)
        lists.append(block[np.lexsort((labels[block], halves))])
    owners = np.empty(len(labels), np.int64)
    owners[np.concatenate(lists)] = np.arange(len(labels)) * clients // len(labels)
    return owners
