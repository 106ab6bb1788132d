"""How runs stored in format 1 read an observation. Their weights need these bytes."""

from typing import Any

import numpy as np
from gymnasium import spaces

from ..errors import UsageError
from ..interfaces import Array
from .frame_env import FrameLayout
from .pictures import SIDE, grey, resize

_SMALLEST_IMAGE = 8
_MOST_CHANNELS = 4
_LONGEST_VECTOR = 100_000


class Format1Reader:
    """Turns observations into frames: images become 84×84, and all else a flat vector."""

    def __init__(self, space: spaces.Space[Any], key: str, colour: bool) -> None:
        self._key = key or _main_entry(space)
        if self._key:
            if not isinstance(space, spaces.Dict) or self._key not in space.spaces:
                raise UsageError(f"--obs_key {self._key}: there is no such entry in {space}.")
            space = space[self._key]
        self._space = space
        self._colour = colour
        self.is_image = _is_image(space)
        what = f"only the entry {self._key}" if self._key else "all of it"
        if self.is_image:
            assert isinstance(space, spaces.Box)
            self._range = float(space.low.min()), float(space.high.max())
            shape = self._image(np.zeros(space.shape or (), space.dtype)).shape
            self.layout = FrameLayout(shape, 4, f"{what}, as an image in format 1's way")
        elif not space.is_np_flattenable or isinstance(space, spaces.Text):
            raise UsageError(f"The observation space {space} is not supported.")
        elif (length := spaces.flatdim(space)) > _LONGEST_VECTOR:
            raise UsageError(f"{space} is no image, and over {_LONGEST_VECTOR:,} numbers long.")
        else:
            self.layout = FrameLayout((length,), 1, f"{what}, as a vector in format 1's way")

    def __call__(self, observation: Any) -> Array:
        value = observation[self._key] if self._key else observation
        if isinstance(self._space, spaces.Box):
            value = np.asarray(value)
            if value.shape != self._space.shape:
                raise ValueError(
                    f"its observation has shape {value.shape}, but its space says "
                    f"{self._space.shape}"
                )
        if not self.is_image:
            value = np.asarray(spaces.flatten(self._space, value), np.float32)
        if value.dtype.kind == "f" and not np.isfinite(value).all():
            raise ValueError("its observation has NaN or infinite values")
        return self._image(value) if self.is_image else value

    def _image(self, image: Array) -> Array:
        low, high = self._range
        if (low, high) != (0, 255) or image.dtype != np.uint8:
            image = np.clip((image - low) * (255 / (high - low or 1)), 0, 255)
        if image.ndim == 2:
            image = image[..., None]
        elif image.shape[2] > _MOST_CHANNELS:
            image = np.moveaxis(image, 0, 2)
        if image.shape[2] == 3 and not self._colour:
            image = grey(image)[..., None]
        planes = np.moveaxis(image, 2, 0).astype(np.float32, order="C")
        return np.stack([resize(plane, SIDE, SIDE) for plane in planes], -1).astype(np.uint8)


def _is_image(space: spaces.Space[Any]) -> bool:
    if not isinstance(space, spaces.Box) or len(space.shape) not in (2, 3):
        return False
    shape = space.shape if len(space.shape) == 3 else (*space.shape, 1)
    sides, channels = (shape[:2], shape[2]) if shape[2] <= _MOST_CHANNELS else (shape[1:], shape[0])
    return channels <= _MOST_CHANNELS and min(sides) >= _SMALLEST_IMAGE and space.is_bounded()


def _main_entry(space: spaces.Space[Any]) -> str:
    """The entry that stands for a dictionary: its only image, or the one called `image`."""
    if not isinstance(space, spaces.Dict):
        return ""
    images = [key for key, part in space.items() if _is_image(part)]
    if len(images) > 1 and "image" not in images:
        raise UsageError(f"The observation has the images {images}. Choose one with --obs_key.")
    return "image" if "image" in space.spaces else next(iter(images), "")
