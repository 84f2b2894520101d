"""Random streams are derived from where they are used, never carried along."""

from zlib import crc32

import numpy as np


def stream(seed: int, purpose: str, *place: int) -> np.random.Generator:
    """The generator for one purpose at one place, such as (round, client, epoch)."""
    # NumPy ignores trailing zeros in a seed, so the length is part of it.
    return np.random.default_rng([seed, crc32(purpose.encode()), len(place), *place])
