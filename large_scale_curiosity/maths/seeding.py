"""Independent random streams, all derived from the run's seed."""

import zlib

import numpy as np


def stream(seed: int, rank: int, purpose: str, *counters: int) -> np.random.Generator:
    """The generator that one rank uses for one purpose, derived from seed + 1000 × rank."""
    key = (rank, zlib.crc32(purpose.encode()), *counters)
    return np.random.default_rng(np.random.SeedSequence(seed + 1000 * rank, spawn_key=key))
