"""Resizes a game's screens to the paper's frames, redoing only the rows that changed."""

import functools

import numpy as np

from ..interfaces import Array
from .pictures import SIDE, grey


@functools.cache
def _bilinear_filter(given: int, wanted: int) -> tuple[Array, Array]:
    """The triangular filter of `pictures.resize`, rounded as Pillow rounds it.

    Returns:
        The pixels that each new pixel sums, and their weights; `[taps, wanted]` each.
    """
    scale = given / wanted
    reach = max(scale, 1.0)
    centres = (np.arange(wanted) + 0.5) * scale
    first = np.maximum((centres - reach + 0.5).astype(int), 0)
    stop = np.minimum((centres + reach + 0.5).astype(int), given)
    taps = first + np.arange((stop - first).max())[:, None]
    triangle = np.maximum(1 - np.abs((taps - centres + 0.5) * (1 / reach)), 0) * (taps < stop)
    return np.minimum(taps, stop - 1), triangle / triangle.sum(0)


class RowResizer:
    """Resizes a grey screen to 84 wide and `height` high, and truncates, as Pillow does.

    Pillow filters each row and then each column. It sums in float64, in order, and rounds each
    pass to float32. Few rows of a game's screen change in a step, so we keep both passes'
    results and redo what those rows touch, with the same result to the bit.
    """

    def __init__(self, rows: int, columns: int, height: int = SIDE) -> None:
        self._across = _bilinear_filter(columns, SIDE)
        self._down = _bilinear_filter(rows, height)
        self._rows = np.zeros((rows, SIDE))
        self._frame = np.zeros((height, SIDE), np.uint8)

    def __call__(self, changed: Array, greys: Array) -> Array:
        """uint8 `[height, 84, 1]`, from a mask of the changed rows and their greys.

        `greys` is float64 `[columns, changed]`: gathering its rows is quicker than its columns.
        """
        if greys.size:
            taps, weights = self._across
            terms = greys.take(taps, 0)
            terms *= weights[..., None]
            self._rows[changed] = np.add.reduce(terms).astype(np.float32).T
            taps, weights = self._down
            touched = np.logical_or.reduce(changed.take(taps)).nonzero()[0]
            terms = self._rows.take(taps.take(touched, 1), 0)
            terms *= weights.take(touched, 1)[..., None]
            self._frame[touched] = np.add.reduce(terms).astype(np.float32).astype(np.uint8)
        return self._frame[..., None].copy()


class Shrinker:
    """Makes RGB screens grey and resizes them."""

    def __init__(self, screen_shape: tuple[int, ...], height: int = SIDE) -> None:
        self._screen = np.zeros(screen_shape, np.uint8)
        self._resize = RowResizer(screen_shape[0], screen_shape[1], height)

    def __call__(self, screen: Array) -> Array:
        """uint8 `[rows, columns, 3]` to uint8 `[height, 84, 1]`."""
        changed = (screen != self._screen).reshape(len(screen), -1).any(1)
        self._screen[changed] = rows = screen[changed]
        return self._resize(changed, grey(rows).T.astype(np.float64))
