"""Clustered sampling (Fraboni et al., ICML 2021), as its authors' release has it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from fedrepro.engine.algorithm import Cohort, Selector
from fedrepro.selection.similarity import Array, angles, members, remember, ward
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

    from fedrepro.engine.server import Server

Masses = NDArray[np.int64]
"""Masses are whole numbers, so that urns fill exactly. An urn holds n, and client k has C·n_k."""


class ClusteredSettings(Settings):
    by: Literal["similarity", "size"] = "similarity"
    """What decides which clients share an urn."""


def pour(urns: Masses, clients: Iterable[int], masses: Masses, capacity: int) -> Masses:
    """Put each client's mass in the first urn with room, and let the overflow run into the next."""
    room = capacity - urns.sum(1)
    urn = 0
    for client in clients:
        left = masses[client]
        while left:
            urn += int(np.argmax(room[urn:] > 0))
            poured = min(left, room[urn])
            urns[urn, client] += poured
            room[urn] -= poured
            left -= poured
    return urns


def urns_by_size(sizes: Masses, count: int) -> Masses:
    """Return each client's mass in each of `count` urns, poured in from the largest down."""
    empty = np.zeros((count, len(sizes)), np.int64)
    return pour(empty, np.argsort(-sizes, kind="stable"), count * sizes, sizes.sum())


def groups_within(tree: Array, masses: Masses, capacity: int) -> list[list[int]]:
    """Return the largest subtrees that fit in an urn, as lists of clients, the heaviest first."""
    nodes = members(tree)
    groups = []
    open_nodes = [len(nodes) - 1]
    while open_nodes:
        node = open_nodes.pop()
        if masses[nodes[node]].sum() <= capacity:
            groups.append(nodes[node])
        else:
            children = tree[node - len(masses), :2]
            open_nodes += children.astype(int).tolist()
    return sorted(groups, key=lambda group: (-masses[group].sum(), group))


def urns_by_similarity(sizes: Masses, count: int, dissimilarity: Array) -> Masses:
    """Return each client's mass in each of `count` urns, with alike clients in the same ones."""
    capacity = sizes.sum()
    urns = np.zeros((count, len(sizes)), np.int64)
    own_urns, masses = np.divmod(count * sizes, capacity)  # a large client gets urns to itself
    owners = np.repeat(np.arange(len(sizes)), own_urns)
    urns[np.arange(len(owners)), owners] = capacity
    shared_urns = count - len(owners)
    if not shared_urns:
        return urns
    groups = groups_within(ward(dissimilarity), masses, capacity)
    for urn, group in enumerate(groups[:shared_urns], len(owners)):
        urns[urn, group] = masses[group]
    other_clients = chain.from_iterable(groups[shared_urns:])
    return pour(urns, other_clients, masses, capacity)


class Clustered(Selector):
    """Draw one client from each of C urns. Alike clients share an urn, so cohorts are varied."""

    label = "Clustered"
    colour = "#56B4E9"
    asks_for_losses = False
    compares_all_pairs = True
    extendable = True
    matters_when_all_may_train = True
    settings: ClusteredSettings = ClusteredSettings()

    def unused_settings(self) -> dict[str, str]:
        return {"averaging": "clustered sampling weights the clients in its own way"}

    def kept_models(self, clients: int) -> float:
        return clients if self.settings.by == "similarity" else 0

    def start(self, server: Server) -> None:
        if self.settings.by == "similarity":
            self.updates: Tensor = server.blank_vectors()
            self.products = np.zeros((server.clients, server.clients))

    def select(self, server: Server, count: int) -> dict[int, float]:
        """Draw from each urn. A client that is drawn twice trains once, with twice the weight."""
        if self.settings.by == "size":
            urns = urns_by_size(server.sizes, count)
        else:
            urns = urns_by_similarity(server.sizes, count, angles(self.products))
        tickets = server.rng().integers(server.sizes.sum(), size=(count, 1))
        drawn = (urns.cumsum(1) > tickets).argmax(1)
        times_drawn = Counter(drawn.tolist())
        return {id: times / count for id, times in times_drawn.items()}

    def observe(self, server: Server, cohort: Cohort) -> None:
        if self.settings.by == "similarity":
            latest = {id: feedback.vector() for id, feedback in server.feedback().items()}
            remember(self.updates, self.products, latest)
