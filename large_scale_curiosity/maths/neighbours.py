"""Squared distances to the k nearest neighbours."""

import functools
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ..interfaces import Array

_MOST_PAIRS = 2**18  # At a time, so that they stay in the cache.
_GROUP = 16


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
    found, first = np.full((n, k), np.inf), len(points) - n
    if n == 1:  # As for a wrapper, at every step.
        squares = _squares(points[:-1] - points[-1].astype(float))
        squares.sort()
        found[0, :first] = squares[:k]
        return found
    # ‖x − y‖² − ‖x‖² ranks the neighbours y by one product. It cancels, so the distances of
    # those that it picks are then taken directly, and a state met again is at exactly 0.
    width = -(-len(points) // _GROUP)
    centred = np.zeros((_GROUP * width, points.shape[1]), np.float32)
    np.subtract(points, points[-1], out=centred[: len(points)])
    lengths, size = _squares(centred), max(_MOST_PAIRS // len(points), 16)
    lengths[len(points) :] = np.inf
    for start in range(first, len(points), size):
        own = np.arange(start, min(start + size, len(points)))
        ranks = (-2 * centred[own]) @ centred.T
        ranks += lengths
        if only_earlier:
            ranks[:, start:][own[:, None] <= np.arange(start, len(centred))] = np.inf
        ranks[own - start, own] = np.inf
        picked = _least(ranks, k)
        exact = _squares(points.take(picked, 0, mode="clip") - points[own, None].astype(float))
        is_real = np.isfinite(np.take_along_axis(ranks, picked, 1))
        found[own - first, : picked.shape[1]] = np.where(is_real, exact, np.inf)
    return found


def _squares(x: Array) -> Array:
    return np.asarray(np.einsum("...i,...i", x, x))


def _least(values: Array, k: int) -> Array:
    """The places of each row's k least. Those of a long row are in its k best groups."""
    rows, width = np.arange(len(values))[:, None], values.shape[1] // _GROUP
    if width < 4 * k:
        return values.argpartition(min(k, values.shape[1]) - 1)[:, :k]
    groups = values.reshape(-1, _GROUP, width).min(1).argpartition(k - 1)[:, :k]
    places = (groups[..., None] + width * np.arange(_GROUP)).reshape(len(values), -1)
    return np.asarray(places[rows, values[rows, places].argpartition(k - 1)[:, :k]])
