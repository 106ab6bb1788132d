"""The arrays in which a batch of environments takes its actions and reports each step."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import digests
from ..interfaces import Array, Seen, Spaces
from .shared import Layout


def layout_of(spaces: Spaces, size: int) -> Layout:
    """The arrays of `size` environments."""
    entries: Layout = {
        "actions": (spaces.actions.shape, spaces.actions.dtype),
        "rewards": ((), np.float32),
        "terminated": ((), np.bool_),
        "truncated": ((), np.bool_),
        "positions": ((2,), np.float64),
    }
    for moment in ("seen", "final"):
        entries[moment] = (spaces.frame, spaces.dtype)
        entries |= {f"{moment}/{name}": (e.shape, e.dtype) for name, e in spaces.info.items()}
    return {name: ((size, *shape), dtype) for name, (shape, dtype) in entries.items()}


class Buffers:
    """The arrays of `layout_of`, under the names that `VectorEnv` gives them."""

    def __init__(self, spaces: Spaces, arrays: Mapping[str, Array]) -> None:
        self.spaces = spaces
        self.actions = arrays["actions"]
        self.size = len(self.actions)
        self.rewards = arrays["rewards"]
        self.terminated = arrays["terminated"]
        self.truncated = arrays["truncated"]
        self.positions = arrays["positions"]
        self.seen, self.final = (
            Seen(arrays[moment], {name: arrays[f"{moment}/{name}"] for name in spaces.info})
            for moment in ("seen", "final")
        )


def write_info(seen: Seen, row: int, info: Callable[[str], Any]) -> None:
    """Fills a row of each entry from `info(name)`, or with zeros where that is None."""
    for name, array in seen.info.items():
        value, out = info(name), array[row]
        if value is None:
            out[:] = 0
            continue
        if name.startswith(digests.PREFIX):
            value = digests.of_value(value)
        if np.size(value) != out.size:
            raise ValueError(f"its info[{name!r}] has {np.size(value)} numbers, and had {out.size}")
        out[:] = np.reshape(value, out.shape)
        if out.dtype.kind == "f" and not np.isfinite(out).all():
            raise ValueError(f"its info[{name!r}] has NaN or infinite values")
