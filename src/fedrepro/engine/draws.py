"""Seeds and restores the global random generators, which models and users' code may draw from."""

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


def torch_generators_as_found(device: torch.device) -> AbstractContextManager[None]:
    """Return a context after which torch's global generators are as they were before it."""
    gpus = [device] if device.type == "cuda" else []
    return torch.random.fork_rng(gpus)


@contextmanager
def globals_as_found(device: torch.device = HOST) -> Iterator[None]:
    """After the block, put Python's, NumPy's and torch's global generators back as they were."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    try:
        with torch_generators_as_found(device):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
