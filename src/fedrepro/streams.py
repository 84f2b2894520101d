"""Random streams are derived from where they are used, never carried along."""

from zlib import crc32

import numpy as np


def stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """Return the generator for one purpose. `indices` may be a round, a client and an epoch."""
    # NumPy ignores trailing zeros in a seed, so the length is part of it.
    return np.random.default_rng([seed, crc32(purpose.encode()), len(indices), *indices])
