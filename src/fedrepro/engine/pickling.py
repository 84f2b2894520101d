"""Encodes what a checkpoint holds. Reading one never runs code, as it may be someone else's."""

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
    """Return a defaultdict with a fixed default. Checkpoints name this function by its path."""
    return defaultdict(partial(deepcopy, default), items)


# NumPy's pickles call these two functions, whose names are private.
REBUILD_ARRAY = np.zeros(0).__reduce__()[0]
REBUILD_NUMBER = np.float64(0).__reduce__()[0]
DTYPE_CLASSES = {type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"}

# Beside tensors and Python's plain values, a state may hold NumPy's arrays and numbers.
ALLOWED: list[Any] = [
    np.ndarray,
    np.dtype,
    REBUILD_ARRAY,
    REBUILD_NUMBER,
    *DTYPE_CLASSES,
    defaultdict,
    defaulting,
    deque,
    range,
]


def reduce_defaultdict(mapping: defaultdict[Any, Any]) -> tuple[Any, ...]:
    """Pickle a defaultdict with the value that its factory gives, as the factory is code."""
    if mapping.default_factory is None:
        return defaultdict, (None, dict(mapping))
    return defaulting, (mapping.default_factory(), dict(mapping))


def reduce_deque(queue: deque[Any]) -> tuple[Any, ...]:
    return deque, (list(queue), queue.maxlen)


class Pickler(pickle.Pickler):
    """This pickler writes defaultdicts and deques whole, as torch cannot read them item by item."""

    def reducer_override(self, value: object) -> Any:
        if type(value) is defaultdict:
            return reduce_defaultdict(value)
        if type(value) is deque:
            return reduce_deque(value)
        return NotImplemented


def encode(value: object, file: IO[bytes]) -> None:
    """Write a value to a file, in the form that `decode` reads."""
    pickle_module = SimpleNamespace(__name__=__name__, Pickler=Pickler)
    torch.save(value, file, pickle_module)


def decode(source: Path | io.BytesIO, map_location: Any = None) -> Any:
    """Return the value in a file, which may hold only tensors, plain values and `ALLOWED`."""
    with torch.serialization.safe_globals(ALLOWED):
        return torch.load(source, map_location, weights_only=True)
