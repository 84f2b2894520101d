"""Refuses a plug-in that changes what the server shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from fedrepro.engine.algorithm import Component
from fedrepro.engine.server import Server
from fedrepro.engine.users_code import error_in, is_built_in

READ_ONLY = (
    "weights",
    "sizes",
    "shares",
    "labelled",
    "round",
    "clients",
    "classes",
    "training",
    "itself",
    "with_labels",
)


@contextmanager
def refusing_changes(component: Component, server: Server) -> Iterator[None]:
    """Compare the server's values before and after a hook, as nothing makes a tensor read-only."""
    if is_built_in(component):
        yield
        return
    before = {name: deepcopy(getattr(server, name)) for name in READ_ONLY}
    yield
    for name, value in before.items():
        if not are_equal(value, getattr(server, name)):
            problem = f"changed server.{name}, which is only to be read. Change a copy"
            raise error_in(component, problem)


def are_equal(before: Any, now: Any) -> bool:
    if type(before) is not type(now):
        return False
    if isinstance(before, dict):
        if before.keys() != now.keys():
            return False
        return all(are_equal(before[name], now[name]) for name in before)
    if torch.is_tensor(before):
        return torch.equal(before, now)
    return np.array_equal(before, now)
