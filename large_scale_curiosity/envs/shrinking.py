"""Resizes a game's screens to the paper's frames, redoing only the rows that changed."""

import functools

import numpy as np
from scipy import sparse

from ..interfaces import Array
from .pictures import SIDE, grey


@functools.cache
def _bilinear_filter(given: int, wanted: int) -> sparse.csr_array:
    """The triangular filter of `pictures.resize`, `[wanted, given]`, rounded as Pillow's is."""
    scale = given / wanted
    centres = (np.arange(wanted) + 0.5) * scale
    distances = (np.arange(given)[:, None] - centres + 0.5) * (1 / max(scale, 1.0))
    triangle = np.maximum(1 - np.abs(distances), 0)
    return sparse.csr_array((triangle / triangle.sum(0)).T)


class RowResizer:
    """Resizes a grey screen to 84 wide and `height` high, and truncates, as Pillow does.

    Pillow filters each row and then each column. It sums in float64, in order, and rounds each
    pass to float32. A sparse product sums in that order too, which a dense one does not. Few
    rows of a game's screen change in a step, so we keep the first pass's result for the others.
    """

    def __init__(self, rows: int, columns: int, height: int = SIDE) -> None:
        self._across = _bilinear_filter(columns, SIDE)
        self._down = _bilinear_filter(rows, height)
        self._rows = np.zeros((rows, SIDE))

    def __call__(self, changed: Array, greys: Array) -> Array:
        """uint8 `[height, 84, 1]`, from a mask of N changed rows and their greys `[columns, N]`."""
        self._rows[changed] = (self._across @ greys).astype(np.float32).T
        frame: Array = self._down @ self._rows
        return frame.astype(np.float32).astype(np.uint8)[..., None]


class Shrinker:
    """Makes RGB screens grey and resizes them."""

    def __init__(self, screen_shape: tuple[int, ...], height: int = SIDE) -> None:
        self._screen = np.zeros(screen_shape, np.uint8)
        self._resize = RowResizer(screen_shape[0], screen_shape[1], height)

    def __call__(self, screen: Array) -> Array:
        """uint8 `[rows, columns, 3]` to uint8 `[height, 84, 1]`."""
        changed = (screen != self._screen).reshape(len(screen), -1).any(1)
        self._screen[changed] = rows = screen[changed]
        return self._resize(changed, grey(rows).T)
