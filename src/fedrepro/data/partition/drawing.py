"""Draws a partition by its scheme until every client is large enough, or says what would work."""

import numpy as np
from numpy.random import Generator

from fedrepro.data import schemes
from fedrepro.data.partition.owners import UNUSED
from fedrepro.data.partition.settings import PartitionSettings
from fedrepro.data.schemes import Ids
from fedrepro.errors import InputError

MAX_DRAWS = 100
MAX_DRAWS_OF_A_PART = 10_000
DRAWS_OF_A_REMEDY = 10


def deal(
    labels: Ids, clients: int, settings: PartitionSettings, rng: Generator, draws: int = MAX_DRAWS
) -> Ids:
    """Return the owner of each image, among so many clients. Give up after so many draws."""
    least = settings.min_client_size
    if clients == 1 and least <= len(labels):  # no drawn mix of classes would match the data's
        return np.zeros(len(labels), np.int64)
    if settings.partition == "dirichlet-parts":
        return _deal_in_parts(labels, clients, settings, rng)
    wanted = settings.model_copy(update={"clients": clients})
    owners = _first_good_draw(labels, wanted, rng, draws)
    if owners is not None:
        return owners

    remedies = _remedies(labels, wanted, rng, may_change_clients=clients == settings.clients)
    advice = f"It can with {', or '.join(remedies)}." if remedies else "Lower `clients`."
    raise InputError(
        f"partition: {settings.partition} cannot give each of {clients} clients at least {least} "
        f"of {len(labels)} images. {advice}"
    )


def _deal_in_parts(labels: Ids, clients: int, settings: PartitionSettings, rng: Generator) -> Ids:
    """Deal as HiCS-FL does: each part has a like share of every class, and is drawn by itself."""
    settings.check_parts(clients)
    part_count = len(settings.concentrations)
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    owners = np.full(len(labels), UNUSED)
    for part, part_clients in enumerate(np.array_split(np.arange(clients), part_count)):
        images = by_class[part::part_count]
        scheme = {"partition": "dirichlet-classes", "concentration": settings.concentrations[part]}
        part_settings = settings.model_copy(update=scheme)
        dealt = deal(labels[images], len(part_clients), part_settings, rng, MAX_DRAWS_OF_A_PART)
        owners[images] = part_clients[dealt]
    return owners


def _first_good_draw(
    labels: Ids, settings: PartitionSettings, rng: Generator, draws: int
) -> Ids | None:
    """Return the first draw in which every client is large enough, if there is one."""
    if settings.clients * settings.min_client_size > len(labels):
        return None
    for _ in range(draws):
        owners = _draw(labels, settings, rng)
        sizes = np.bincount(owners[owners >= 0], minlength=settings.clients)
        if sizes.any() and sizes.min() >= settings.min_client_size:
            return owners
    return None


def _draw(labels: Ids, settings: PartitionSettings, rng: Generator) -> Ids:
    clients = settings.clients
    match settings.partition:
        case "iid":
            return schemes.iid(len(labels), clients, rng)
        case "shards":
            return schemes.shards(labels, clients, settings.shards_per_client, rng)
        case "dirichlet-clients":
            return schemes.dirichlet_clients(labels, clients, settings.concentration, rng)
        case "dirichlet-classes":
            return schemes.dirichlet_classes(labels, clients, settings.concentration, rng)
        case "dirichlet-pairs":
            return schemes.dirichlet_pairs(labels, clients, settings.concentration, rng)
    raise ValueError(f"{settings.partition} is not a partition that one draw gives")


def _remedies(
    labels: Ids, settings: PartitionSettings, rng: Generator, *, may_change_clients: bool
) -> list[str]:
    """For each setting that can help alone, name a value that worked within a few draws."""
    remedies = []
    for name, values in _values_to_try(settings, may_change_clients).items():
        for value in values:
            if value == getattr(settings, name):
                continue
            if _works_twice(labels, settings.model_copy(update={name: value}), rng):
                remedies.append(f"`{name}: {value}`")
                break
    return remedies


def _values_to_try(
    settings: PartitionSettings, may_change_clients: bool
) -> dict[str, list[object]]:
    """Return some values for each setting that might help, with the least drastic first."""
    values: dict[str, list[object]] = {}
    if may_change_clients:
        pairs = max(settings.clients // 2, 1)  # as one scheme needs an even number
        counts = [2 * round(pairs * factor) for factor in (2, 1 / 2, 5, 1 / 5, 10, 1 / 10)]
        values["clients"] = [count for count in counts if count > 0]
    values["min_client_size"] = [1]
    values["partition"] = ["dirichlet-classes", "iid"]
    if settings.partition == "shards":
        values["shards_per_client"] = [1]
    elif settings.partition != "iid" and not settings.concentrations:
        concentration = settings.concentration
        values["concentration"] = [round(concentration * factor, 6) for factor in (10, 100)]
    return values


def _works_twice(labels: Ids, settings: PartitionSettings, rng: Generator) -> bool:
    attempts = (_first_good_draw(labels, settings, rng, DRAWS_OF_A_REMEDY) for _ in range(2))
    return all(owners is not None for owners in attempts)
