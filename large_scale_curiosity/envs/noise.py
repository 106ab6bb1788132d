"""The screen noise of Dynamic Bottleneck (Bai et al., 2021). Both change an RGB screen in place."""

import numpy as np

from ..interfaces import Array

_BOX = 20


def add_pixel_noise(screen: Array, rng: np.random.Generator) -> None:
    """Each channel value that is 0 becomes max(0, 80 × a standard normal), modulo 256."""
    black = screen == 0
    draws = rng.standard_normal(np.count_nonzero(black), np.float32)
    screen[black] = np.maximum(80 * draws, 0).astype(np.int32)


def add_box_noise(screen: Array, rng: np.random.Generator) -> None:
    """3 to 12 cells of a 20×20-pixel grid get noise of deviation 76.5 added, modulo 256."""
    rows, columns = screen.shape[0] // _BOX, screen.shape[1] // _BOX
    for cell in rng.choice(rows * columns, rng.integers(3, 13), replace=False):
        y, x = _BOX * (cell // columns), _BOX * (cell % columns)
        draws = 76.5 * rng.standard_normal((_BOX, _BOX, 3), np.float32)
        screen[y : y + _BOX, x : x + _BOX] += draws.astype(np.int32).astype(np.uint8)
