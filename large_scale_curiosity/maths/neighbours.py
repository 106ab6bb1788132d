"""Squared distances to the k nearest neighbours."""

import functools
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ..interfaces import Array

_MOST_PAIRS = 2**18  # At a time, so that they stay in the cache.


@functools.cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  It has a BLAS of its own.

    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """BLAS's threads gain nothing on small matrices, and then spin on the workers' cores."""
    limit: AbstractContextManager[Any] = _libraries().limit(limits=1, user_api="blas")
    return limit


def nearest_earlier(points: Array, n: int, k: int) -> Array:
    """For each of the last n of `points` `[N, D]`, among those before it: `[n, k]`.

    They are in no order, and infinite where there are fewer than k.
    """
    return _nearest(points, n, k, only_earlier=True)


def nearest_others(points: Array, n: int, k: int) -> Array:
    """The same, among all the other points."""
    return _nearest(points, n, k, only_earlier=False)


def _nearest(points: Array, n: int, k: int, only_earlier: bool) -> Array:
    # ‖x − y‖² − ‖x‖² ranks the neighbours y by one product. It cancels, so the distances of
    # those that it picks are then taken directly, and a state met again is at exactly 0.
    centred = points - points.mean(0, dtype=float)
    lengths, found = np.square(centred).sum(1), np.full((n, k), np.inf)
    first, size, k = len(points) - n, max(_MOST_PAIRS // len(points), 16), min(k, len(points))
    for start in range(first, len(points), size):
        own = np.arange(start, min(start + size, len(points)))
        ranks = (-2 * centred[own]) @ centred.T
        ranks += lengths
        if only_earlier:
            ranks[:, start:][own[:, None] <= np.arange(start, len(points))] = np.inf
        ranks[own - start, own] = np.inf
        picked = ranks.argpartition(k - 1)[:, :k]
        exact = np.square(centred[picked] - centred[own, None]).sum(-1)
        is_real = np.isfinite(np.take_along_axis(ranks, picked, 1))
        found[own - first, :k] = np.where(is_real, exact, np.inf)
    return found
