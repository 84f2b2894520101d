"""Chooses the clients that have labels, by the setting `labelled_clients`."""

import numpy as np

from fedrepro.data.partition.owners import Mask
from fedrepro.data.schemes import Ids
from fedrepro.errors import InputError, suggestion


def choose_labelled(
    counts: Ids, wanted: int | tuple[int | str, ...] | None, site_names: list[str]
) -> Mask:
    """Return which clients have labels: all, so many, or those that are named.

    `counts` has each client's images of each class. Clients that are no sites go by their numbers.
    """
    if wanted is None:
        return np.ones(len(counts), bool)
    if isinstance(wanted, int):
        return _most_typical_clients(counts, wanted)
    names = site_names or [str(client) for client in range(len(counts))]
    return _named_clients(names, [str(name) for name in wanted])


def _most_typical_clients(counts: Ids, wanted: int) -> Mask:
    """Choose, of the clients with the most classes, those nearest the mean size."""
    if wanted > len(counts):
        raise InputError(f"labelled_clients: {wanted} is more than the {len(counts)} clients.")
    classes_held = np.count_nonzero(counts, axis=1)
    sizes = counts.sum(axis=1)
    distance_from_mean = np.abs(sizes - sizes.mean())
    ranking = np.lexsort((distance_from_mean, -classes_held))  # by the last key first
    return np.isin(np.arange(len(counts)), ranking[:wanted])


def _named_clients(names: list[str], wanted: list[str]) -> Mask:
    for name in wanted or [""]:  # an empty list is refused too
        if name not in names:
            raise InputError(f"labelled_clients: no client is '{name}'. {suggestion(name, names)}")
    return np.isin(names, wanted)
