"""From a screen to the 84×84 frame, with the paper's arithmetic."""

import numpy as np
from PIL import Image

from ..interfaces import Array

SIDE = 84


def grey(rgb: Array) -> Array:
    """0.299 R + 0.587 G + 0.114 B. The type and the order of the sums decide the pixels."""
    colours = rgb.astype(np.float32)
    return colours[..., 0] * 0.299 + colours[..., 1] * 0.587 + colours[..., 2] * 0.114


def resize(plane: Array, height: int, width: int) -> Array:
    """Pillow's bilinear filter on a float32 plane. OpenCV's gives other pixels."""
    return np.asarray(Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR))


def motion_of(frames: Array, stack: int) -> float:
    """The share of an observation's 4×4 blocks that change in a step, from `[T, 84, 84, C]`."""
    differs = (frames[1:] != frames[:-1]).reshape(len(frames) - 1, SIDE // 4, 4, SIDE // 4, -1)
    windows = np.lib.stride_tricks.sliding_window_view(differs.any((2, 4)), stack, axis=0)
    return float(windows.any(-1).mean())


class Shrinker:
    """Makes RGB screens grey, resizes them to 84 wide and `height` high, and truncates.

    Pillow filters each row and then each column. Few rows of a game's screen change in a
    step, so we keep the filtered rows and redo those alone, with the same result to the bit.
    """

    def __init__(self, screen_shape: tuple[int, ...], height: int = SIDE) -> None:
        self._screen = np.zeros(screen_shape, np.uint8)
        self._rows = np.zeros((screen_shape[0], SIDE), np.float32)
        self._height = height

    def __call__(self, screen: Array) -> Array:
        """uint8 `[rows, columns, 3]` to uint8 `[height, 84, 1]`."""
        changed = np.flatnonzero((screen != self._screen).reshape(len(screen), -1).any(1))
        if len(changed):
            self._screen[changed] = rows = screen[changed]
            self._rows[changed] = resize(grey(rows), len(changed), SIDE)
        return resize(self._rows, self._height, SIDE).astype(np.uint8)[..., None]
