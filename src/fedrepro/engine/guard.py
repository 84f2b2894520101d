"""Keeps users' code from changing what the server shows it."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from fedrepro.engine.parts import Part, blamed, is_built_in
from fedrepro.engine.server import Server

SHOWN = ("weights", "sizes", "shares", "labelled", "round", "clients", "classes", "training")


@contextmanager
def guarded(part: Part, server: Server) -> Iterator[None]:
    """Compares values, as nothing makes a tensor read-only."""
    before = {} if is_built_in(part) else {name: deepcopy(getattr(server, name)) for name in SHOWN}
    yield
    for name, value in before.items():
        if not same(value, getattr(server, name)):
            raise blamed(part, f"changed server.{name}, which is only to be read. Change a copy")


def same(before: Any, now: Any) -> bool:
    if type(before) is not type(now):
        return False
    if isinstance(before, dict):
        return before.keys() == now.keys() and all(same(before[k], now[k]) for k in before)
    return torch.equal(before, now) if torch.is_tensor(before) else np.array_equal(before, now)
