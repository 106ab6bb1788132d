"""The three ways to read one part of an observation: as numbers, as symbols or as an image.

Each reader takes the part's value, with any leading axes `batch`, and returns an array that
has the same leading axes and then `shape`. It raises ValueError on a value that it cannot read.
"""

import functools
import math
from typing import Any

import numpy as np
from PIL import Image

from ..interfaces import Array
from .pictures import SIDE, grey

Shape = tuple[int, ...]

_WHOLE = (int, np.integer)
_OTHER_READING = "To read the values as they are, pass --read_as vector"


def _checked(value: Any, shape: Shape) -> Array:
    array = np.asarray(value)
    if array.shape != shape:
        raise ValueError(f"its observation has shape {array.shape}, but its space says {shape}")
    return array


def _check_finite(array: Array) -> None:
    if not np.isfinite(array).all():
        raise ValueError("its observation has NaN or infinite values")


def _sizes(shape: Shape) -> str:
    return "×".join(map(str, shape))


class Numbers:
    """Magnitudes, flattened to float32."""

    def __init__(self, given: Shape) -> None:
        self._given = given
        self.shape = (math.prod(given),)
        self._is_short = len(given) == 1 and given[0] <= 64

    def __call__(self, value: Any, batch: Shape = ()) -> Array:
        array = np.asarray(value, np.float32)
        # Python sums a short vector in a fraction of the time that NumPy takes to start.
        is_plain = self._is_short and not batch and array.shape == self.shape
        if is_plain and math.isfinite(sum(array.tolist())):
            return array
        _check_finite(_checked(array, batch + self._given))
        return array.reshape(batch + self.shape)

    def __str__(self) -> str:
        return "1 number" if self.shape == (1,) else f"{self.shape[0]:,} numbers"


class Symbols:
    """Categories from `low` to `high` in each cell, one-hot, as uint8.

    Args:
        low: Each cell's first category.
        high: Each cell's last category.
        bits: The cells are 0 or 1, and stay as they are.
    """

    def __init__(self, low: Array, high: Array, bits: bool = False) -> None:
        self._given, self._bits = low.shape, bits
        self._low = low.astype(np.int64).ravel()
        self._counts = high.astype(np.int64).ravel() - self._low + 1
        self.shape = (low.size if bits else int(self._counts.sum()),)

    @functools.cached_property
    def _meanings(self) -> tuple[Array, Array]:
        """The cell and the category that each place of the one-hot code stands for."""
        cells = np.arange(len(self._low)).repeat(self._counts)
        codes = np.arange(len(cells)) + (self._low + self._counts - self._counts.cumsum())[cells]
        is_bytes = (codes == codes.astype(np.uint8)).all()
        return cells, codes.astype(np.uint8) if is_bytes else codes

    def __call__(self, value: Any, batch: Shape = ()) -> Array:
        if not (batch or self._given or self._bits) and isinstance(value, _WHOLE):
            return self._one(int(value))
        values = _checked(value, batch + self._given).reshape(*batch, -1)
        cells, codes = self._meanings
        one_hot: Array = values.take(cells, -1) == codes
        if np.count_nonzero(one_hot) != values.size:
            _check_finite(values)
            raise self._out_of_range()
        return values.astype(np.uint8) if self._bits else one_hot.view(np.uint8)

    def _one(self, value: int) -> Array:
        one_hot, code = np.zeros(self.shape, np.uint8), value - self._low.item()
        if not 0 <= code < len(one_hot):
            raise self._out_of_range()
        one_hot[code] = 1
        return one_hot

    def _out_of_range(self) -> ValueError:
        return ValueError(f"its observation has a symbol outside its space. {_OTHER_READING}")

    def __str__(self) -> str:
        if self._bits:
            return f"{_sizes(self._given) or 1} bits"
        if not self._given:
            return f"one of {self.shape[0]:,} symbols"
        return f"{_sizes(self._given)} symbols, one-hot in {self.shape[0]:,}"


class Picture:
    """An image, or a stack of images, as uint8 `[84, 84, channels]`.

    A longer side is averaged down. A shorter one repeats its pixels, which keeps every one.

    Args:
        given: The value's shape: `[height, width]`, with a channel axis before or after, and
            with a stack's axis before those.
        bounds: The values that become 0 and 255.
        colour: Keep RGB, and do not make it grey.
        stacked: The environment says that the first axis runs over its latest frames.
    """

    def __init__(
        self, given: Shape, bounds: tuple[float, float], colour: bool, stacked: bool
    ) -> None:
        self._given, self._bounds = given, bounds
        self._split, self._channels_first = image_axes(given, stacked)
        if self._channels_first:
            self.frames, self.channels, self.height, self.width = self._split
        else:
            self.frames, self.height, self.width, self.channels = self._split
        self._to_grey = self.channels == 3 and not colour
        self.shape = (SIDE, SIDE, self.frames * (1 if self._to_grey else self.channels))
        self._shrunk = (min(self.width, SIDE), min(self.height, SIDE))
        self._columns, self._rows = (np.arange(SIDE) * side // SIDE for side in self._shrunk)

    def __call__(self, value: Any, batch: Shape = ()) -> Array:
        pixels = self._levels(_checked(value, batch + self._given)).reshape(-1, *self._split[1:])
        if self._channels_first:
            pixels = pixels.transpose(0, 2, 3, 1)
        if self._to_grey:
            pixels = np.rint(grey(pixels)).astype(np.uint8)[..., None]
        if self._shrunk != (self.width, self.height):
            pixels = np.stack([self._shrink(image) for image in pixels])
        if self._shrunk != (SIDE, SIDE):
            pixels = pixels.take(self._columns, 2).take(self._rows, 1)
        by_frame = pixels.reshape(-1, self.frames, SIDE, SIDE, pixels.shape[-1])
        return by_frame.transpose(0, 2, 3, 1, 4).reshape(batch + self.shape)

    def _levels(self, pixels: Array) -> Array:
        low, high = self._bounds
        if pixels.dtype == np.uint8 and (low, high) == (0, 255):
            return pixels
        _check_finite(pixels)
        levels = (pixels.astype(np.float64) - low) * (255 / (high - low or 1))
        # Noise may cross a bound a little. Far more means that the bounds are wrong.
        if levels.min() < -255 or levels.max() > 2 * 255:
            raise ValueError(
                f"its image runs from {pixels.min():g} to {pixels.max():g}, but its space says "
                f"{low:g} to {high:g}"
            )
        return np.rint(levels.clip(0, 255)).astype(np.uint8)

    def _shrink(self, image: Array) -> Array:
        def shrink(pixels: Array) -> Array:
            return np.asarray(
                Image.fromarray(pixels).resize(self._shrunk, Image.Resampling.BILINEAR)
            )

        if image.shape[2] == 3:
            return shrink(image)
        # Pillow would take a second or fourth channel for transparency.
        return np.stack([shrink(image[..., k]) for k in range(image.shape[2])], -1)

    def __str__(self) -> str:
        kind = {1: "grey", 3: "RGB"}.get(self.channels, f"{self.channels}-channel")
        text = f"{self.height}×{self.width} {kind} image"
        text = f"{self.frames} stacked {text}s" if self.frames > 1 else f"one {text}"
        changes = []
        if self._bounds != (0, 255):
            changes.append("scaled from {:g}–{:g} to 256 levels".format(*self._bounds))
        if self._to_grey:
            changes.append("made grey")
        if (self.height, self.width) != (SIDE, SIDE):
            changes.append(f"resized to {SIDE}×{SIDE}")
        return ", ".join([text, *changes])


def image_axes(given: Shape, stacked: bool) -> tuple[Shape, bool]:
    """`given` as a stack's axis and an image's three, and whether those begin with channels."""
    if len(given) == 2:
        return (1, *given, 1), False
    channels_first = given[-3] < given[-1]
    if len(given) == 4:
        return given, channels_first
    # Planes that come first are a stack of grey frames, unless they can be red, green and blue.
    if channels_first and (stacked or given[0] != 3):
        return (*given, 1), False
    return (1, *given), channels_first
