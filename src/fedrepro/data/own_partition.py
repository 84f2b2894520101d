"""Reads a user's own partition: a JSON file, or a function, that lists each client's images."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fedrepro.data.dealing import Clients
from fedrepro.data.names import sorted_names
from fedrepro.errors import InputError, few_of
from fedrepro.plugins import loading
from fedrepro.plugins.loading import Reference
from fedrepro.streams import stream


def read_clients(path: Path) -> Clients:
    """Return the positions of each client's images, as a JSON file lists them."""
    try:
        return as_clients(json.loads(path.read_bytes(), object_pairs_hook=_dict_without_repeats))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not JSON: {error}.") from error


def call_deal(reference: Reference, labels: list[int], count: int, seed: int) -> Clients:
    """Call a user's `deal(labels, clients, rng)`, which has to depend on those alone."""
    deal = reference.load()

    def call() -> Clients:
        try:
            with loading.tracking_imports():
                lists = deal(np.array(labels, np.int64), count, stream(seed, "partition"))
                return as_clients(lists)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(reference.describe(error)) from error

    clients = call()
    if _image_sets(clients) != _image_sets(call()):
        raise InputError("two calls with one seed differ. Draw only from the `rng` that it gets.")
    if len(clients) != count:
        raise InputError(f"it deals to {len(clients):,} clients, but `clients` is {count:,}.")
    return clients


def _image_sets(clients: Clients) -> list[list[int]]:
    """Return each client's positions in a form in which their order does not count."""
    return [sorted(positions) for positions in clients.values()]


def as_clients(lists: Any) -> Clients:
    """Check a mapping from clients to positions, or a list of the positions for each client."""
    if isinstance(lists, Mapping):
        by_name = {str(name): positions for name, positions in lists.items()}
    elif _is_a_list(lists):
        by_name = {str(number): positions for number, positions in enumerate(lists)}
    else:
        by_name = {}
    if not by_name or "" in by_name:
        raise InputError('it must list each client\'s images, as in {"0": [4, 7], "1": [0, 2]}.')
    return {name: _positions(name, by_name[name]) for name in sorted_names(by_name)}


def _positions(client: str, listed: Any) -> list[int]:
    if not _is_a_list(listed):
        raise InputError(f"client '{client}' has a {type(listed).__name__}, and not a list.")
    positions = []
    for entry in listed:
        is_array_scalar = getattr(entry, "shape", None) == ()
        value = entry.item() if is_array_scalar else entry
        if type(value) not in (int, float) or not float(value).is_integer():
            raise InputError(f"client '{client}' has {value!r:.40}, which is no image's position.")
        positions.append(int(value))
    if not positions:
        raise InputError(f"client '{client}' has no image.")
    return positions


def _is_a_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _dict_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    counts = Counter(name for name, _ in pairs)
    repeated = [name for name, count in counts.items() if count > 1]
    if repeated:
        raise InputError(f"it names a client twice: {few_of(repeated)}.")
    return dict(pairs)
