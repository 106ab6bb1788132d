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
