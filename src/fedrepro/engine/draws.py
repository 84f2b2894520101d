"""The global random generators, which models and users' code may draw from."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import torch

HOST = torch.device("cpu")


def seed_torch(seed: int, device: torch.device) -> None:
    torch.default_generator.manual_seed(seed)  # torch.manual_seed is 100 times slower
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def seed_globals(seed: int, device: torch.device = HOST) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    seed_torch(seed, device)


def unseen_draws(device: torch.device) -> AbstractContextManager[None]:
    """After the block, torch's global generators are as they were."""
    return torch.random.fork_rng([device] if device.type == "cuda" else [])


@contextmanager
def globals_as_found(device: torch.device = HOST) -> Iterator[None]:
    """After the block, Python's and NumPy's generators are as they were too."""
    of_python = random.getstate()
    of_numpy = np.random.get_state()  # noqa: NPY002
    try:
        with unseen_draws(device):
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)  # noqa: NPY002
