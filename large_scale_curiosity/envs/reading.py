"""Decides how a user's observation is read, and turns each one into a frame."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from ..config import EnvConfig
from ..errors import UsageError, suggestion
from ..interfaces import Array
from . import layers, minigrids
from .format1 import Format1Reader
from .frame_env import FrameLayout
from .pictures import SIDE
from .readers import Numbers, Picture, Shape, Symbols

LONGEST_VECTOR = 100_000
_MOST_SYMBOLS = 32  # In a cell. More are likely to be counts.
_MOST_CHANNELS = 64
_HOW_TO_CHOOSE = "Choose another reading with --read_as, or one entry with --obs_key."

Path = tuple[Any, ...]
Part = Numbers | Symbols | Picture


def make_reader(space: spaces.Space[Any], config: EnvConfig, env: Any) -> Reader | Format1Reader:
    """The reader of `env`'s observations, which lie in `space`."""
    if config.read_as == "format1":
        return Format1Reader(space, config.obs_key, config.colour)
    return reader_of(space, config, env)


def reader_of(space: spaces.Space[Any], config: EnvConfig, env: Any) -> Reader:
    parts, text = readable_parts(space, config, env)
    return Reader(parts, config, layers.stacks_frames(env), text)


def readable_parts(
    space: spaces.Space[Any], config: EnvConfig, env: Any
) -> tuple[dict[Path, spaces.Space[Any]], list[str]]:
    """The parts of `space` that are read, with their true bounds, and the names of its text."""
    parts, text = {}, []
    for path, leaf in _leaves(*_chosen(space, config.obs_key)):
        if _is_text(leaf) or minigrids.is_mission(_name(path), env):
            text.append(_name(path))
        else:
            parts[path] = minigrids.with_true_bounds(leaf, env)
    if not parts:
        raise UsageError(f"The observation space {space} has nothing but text.")
    return parts, text


class Reader:
    """Reads every part of an observation but text. `layout` says what comes of it."""

    def __init__(
        self,
        leaves: Mapping[Path, spaces.Space[Any]],
        config: EnvConfig,
        stacked: bool,
        text: Sequence[str] = (),
    ) -> None:
        parts = {path: _part(leaf, config, stacked) for path, leaf in leaves.items()}
        self._paths = list(parts)
        self._pictures = [(p, part) for p, part in parts.items() if isinstance(part, Picture)]
        self._others = [(p, part) for p, part in parts.items() if not isinstance(part, Picture)]
        self._whole = parts.get(())
        _check_choice(config.read_as, list(parts.values()), ", ".join(map(str, leaves.values())))
        named = (f"{_name(path)} as {part}" if path else str(part) for path, part in parts.items())
        description = "; ".join(named)
        if text:
            description += f"; text is left out: {', '.join(text)}"
        self.layout = self._layout(description, stacked, config.read_as)
        self._dtype = np.uint8 if self.layout.symbols else np.float32
        if isinstance(self._whole, Symbols) and not self.layout.symbols:
            self._whole = None

    def _layout(self, description: str, stacked: bool, read_as: str) -> FrameLayout:
        length = sum(part.shape[0] for _, part in self._others)
        channels = sum(part.shape[2] for _, part in self._pictures)
        if length > LONGEST_VECTOR or channels > _MOST_CHANNELS:
            raise UsageError(
                f"The observation would be read as more than {LONGEST_VECTOR:,} numbers or "
                f"{_MOST_CHANNELS} channels: {description}. {_HOW_TO_CHOOSE}"
            )
        if not channels:
            symbols = all(isinstance(part, Symbols) for _, part in self._others)
            return FrameLayout((length,), 1, description, symbols and read_as != "vector")
        image = (SIDE, SIDE, channels)
        stack = 1 if stacked or all(part.frames > 1 for _, part in self._pictures) else 4
        if not length:
            return FrameLayout(image, stack, description)
        return FrameLayout((math.prod(image) + length,), stack, description, image=image)

    def __call__(self, observation: Any, batch: Shape = ()) -> Array:
        """`[*batch, *layout.shape]`, from an observation whose parts have the axes `batch`."""
        if self._whole is not None:
            return self._whole(observation, batch)
        return self.of_parts({path: _pick(observation, path) for path in self._paths}, batch)

    def of_parts(self, values: Mapping[Path, Any], batch: Shape) -> Array:
        flat = [part(values[path], batch) for path, part in self._others]
        if self._pictures:
            images = [part(values[path], batch) for path, part in self._pictures]
            image = np.concatenate(images, -1)
            if not flat:
                return image
            flat.insert(0, image.reshape(*batch, -1))
        return np.concatenate(flat, -1, dtype=self._dtype)


def _chosen(space: spaces.Space[Any], key: str) -> tuple[Path, spaces.Space[Any]]:
    if not key:
        return (), space
    entries = space.spaces if isinstance(space, spaces.Dict) else {}
    if key not in entries:
        hint = suggestion(key, map(str, entries))
        raise UsageError(f"--obs_key {key}: there is no such entry in {space}.{hint}")
    return (key,), entries[key]


def _leaves(path: Path, space: spaces.Space[Any]) -> Iterator[tuple[Path, spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict | spaces.Tuple) and not _is_text(space):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves((*path, key), part)
    else:
        yield path, space


def _pick(observation: Any, path: Path) -> Any:
    for key in path:
        observation = observation[key]
    return observation


def _name(path: Path) -> str:
    return ".".join(map(str, path))


def _is_text(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Tuple):
        return all(map(_is_text, space))
    return space.dtype is not None and space.dtype.kind in "US"


def _part(space: spaces.Space[Any], config: EnvConfig, stacked: bool) -> Part:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        first = np.asarray(space.start, np.int64)
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return Symbols(first, np.asarray(first + counts - 1))
    if isinstance(space, spaces.MultiBinary):
        return Symbols(np.zeros(space.shape), np.ones(space.shape), bits=True)
    if not isinstance(space, spaces.Box):
        raise UsageError(f"The observation space {space} is not supported. {_HOW_TO_CHOOSE}")
    if config.read_as == "vector" or not space.low.size or not space.is_bounded():
        return Numbers(space.shape)
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    bounds = float(low.min()), float(high.max())
    whole = space.dtype.kind != "f"
    if config.read_as != "symbols" and len(space.shape) in (2, 3, 4):
        picture = Picture(space.shape, bounds, config.colour, stacked)
        if config.read_as == "image" or _looks_like_image(picture, bounds, whole):
            return picture
    counts = high - low + 1
    most, total = float(counts.max()), float(counts.sum())
    if config.read_as == "symbols":
        # Floats can be categories too, but not as an entry beside a grid: that is a position.
        is_symbols = (whole or len(space.shape) > 1) and not (low % 1).any()
        is_symbols = is_symbols and most <= LONGEST_VECTOR
    else:
        is_grid = len(space.shape) > 1 + stacked and most <= _MOST_SYMBOLS
        is_symbols = whole and (bounds == (0, 1) or (is_grid and total <= LONGEST_VECTOR))
    if not is_symbols:
        return Numbers(space.shape)
    if bounds == (0, 1):
        return Symbols(np.zeros(space.shape), np.ones(space.shape), bits=True)
    return Symbols(low, high)


def _looks_like_image(picture: Picture, bounds: tuple[float, float], whole: bool) -> bool:
    """Bytes are a picture from 8 pixels a side. Other values could be a table, unless large."""
    side, planes = min(picture.height, picture.width), max(picture.frames, picture.channels)
    if planes > (16 if side >= 32 else 4):
        return False
    if whole and bounds == (0, 255):
        return side >= 8
    fits_a_byte = bounds[1] - bounds[0] <= 255 if whole else bounds in ((0, 1), (-1, 1), (0, 255))
    return fits_a_byte and side >= (32 if picture.channels == 3 else 64)


def _check_choice(read_as: str, parts: list[Part], space: str) -> None:
    needs = {
        "image": (Picture, "a Box with finite bounds and two to four axes"),
        "symbols": (Symbols, "whole numbers between narrow bounds"),
    }
    if read_as in needs and not any(isinstance(part, needs[read_as][0]) for part in parts):
        raise UsageError(f"--read_as {read_as} needs {needs[read_as][1]}, not {space}.")
