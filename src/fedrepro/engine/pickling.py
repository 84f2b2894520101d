"""What a checkpoint can hold. Reading one never runs code, as it may be someone else's."""

import io
import pickle
from collections import defaultdict, deque
from copy import deepcopy
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
import torch


def defaulting(default: object, items: dict[Any, Any]) -> defaultdict[Any, Any]:
    return defaultdict(partial(deepcopy, default), items)


# Beside tensors and Python's plain values, a state may hold NumPy's arrays and numbers.
ALLOWED: list[Any] = [
    np.ndarray,
    np.dtype,
    np.zeros(0).__reduce__()[0],
    np.float64(0).__reduce__()[0],
    *{type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"},
    defaultdict,
    defaulting,
    deque,
    range,
]


def reduce_defaultdict(mapping: defaultdict[Any, Any]) -> tuple[Any, ...]:
    """Its factory is code, so a checkpoint holds the value that the factory gives."""
    if mapping.default_factory is None:
        return defaultdict, (None, dict(mapping))
    return defaulting, (mapping.default_factory(), dict(mapping))


def reduce_deque(queue: deque[Any]) -> tuple[Any, ...]:
    return deque, (list(queue), queue.maxlen)


class Pickler(pickle.Pickler):
    """torch reads these containers only if they come whole, and not item by item."""

    def reducer_override(self, value: object) -> Any:
        if type(value) is defaultdict:
            return reduce_defaultdict(value)
        if type(value) is deque:
            return reduce_deque(value)
        return NotImplemented


def encode(value: object, file: IO[bytes]) -> None:
    torch.save(value, file, SimpleNamespace(__name__=__name__, Pickler=Pickler))


def decode(source: Path | io.BytesIO, map_location: Any = None) -> Any:
    with torch.serialization.safe_globals(ALLOWED):
        return torch.load(source, map_location, weights_only=True)
