"""Transitions as other trainers hold them, and the `Batch` that they make."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .. import digests, stacks
from ..batch import Batch
from ..envs.readers import Shape
from ..interfaces import Array, Spaces


@dataclass
class Steps:
    """T steps in a row of B environments, as the graph reads them. All start with `[B, T]`.

    Attributes:
        starts: o_t begins an episode.
        ends: The step ends one. Otherwise o′_t is o_{t+1}.
        info: The entries that came with o_t.
        next_info: Those that came with o′_t.
    """

    obs: Array
    actions: Array
    next_obs: Array
    rewards: Array
    starts: Array
    ends: Array
    truncated: Array
    info: dict[str, Array] = field(default_factory=dict)
    next_info: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def combine(cls, function: Callable[[list[Array]], Array], several: Sequence[Self]) -> Self:
        """Each of its arrays is `function` of that array of all of them."""

        def combined(values: list[Any]) -> Any:
            if isinstance(values[0], dict):
                return {key: combined([value[key] for value in values]) for key in values[0]}
            return function(values)

        return cls(**combined([vars(steps) for steps in several]))

    def batch(self, spaces: Spaces) -> Batch:
        """Its table has every o_t, then each o′_t that is no later step's o."""
        apart, depth = self.ends.copy(), spaces.stack
        apart[:, -1] = True
        rows, next_rows = _rows(apart.tobytes(), len(apart), depth)

        def table(before: Array, after: Array) -> Array:
            return np.concatenate([before.reshape(-1, *before.shape[2:]), after[apart]])

        frames = table(self.obs, self.next_obs)
        if depth > 1:
            frames = stacks.split(frames, depth, 1).reshape(-1, *spaces.frame)
        return Batch(
            frames=frames,
            stacks=rows,
            next_stacks=next_rows,
            starts=np.concatenate([self.starts[:, :1], self.ends], 1),
            terminated=self.ends & ~self.truncated,
            truncated=self.truncated,
            actions=self.actions,
            rewards=self.rewards,
            info_tables={
                name: table(self.info[name], after).repeat(depth, 0)
                for name, after in self.next_info.items()
            },
        )


@functools.lru_cache(4)  # Single steps always have the same.
def _rows(mask: bytes, envs: int, depth: int) -> tuple[Array, Array]:
    """A batch's `stacks` and `next_stacks`, given the steps whose o′ has rows of its own."""
    apart = np.frombuffer(mask, bool).reshape(envs, -1)
    own = np.arange(apart.size).reshape(apart.shape)
    following = np.where(apart, own.size + apart.cumsum().reshape(own.shape) - 1, own + 1)
    every = np.concatenate([own, following[:, -1:]], 1)
    slots = np.arange(depth)
    return depth * every[..., None] + slots, depth * following[..., None] + slots


def entries(infos: Any, name: str, leading: Shape) -> list[Array | None]:
    """One entry of each step's `info` as flat numbers, or None where a step lacks it.

    `infos` is lists of dictionaries, nested as `leading` says, or one dictionary of arrays.
    """
    key, count = name.removeprefix(digests.PREFIX), int(np.prod(leading))
    if not isinstance(infos, Mapping):
        values = [info.get(key) for info in _flat(infos, leading)]
    elif key in infos:
        has = np.ravel(infos.get(f"_{key}", [True] * count))  # Gymnasium's mask.
        values = [x if h else None for x, h in zip(_flat(infos[key], leading), has, strict=True)]
    else:
        values = [None] * count
    read = np.ravel if key == name else digests.of_value
    found = [None if value is None else np.array(read(value), np.float32) for value in values]
    if not all(np.isfinite(value).all() for value in found if value is not None):
        raise ValueError(f"its {key!r} has NaN or infinite values")
    return found


def _flat(nested: Any, leading: Shape) -> list[Any]:
    if not leading:
        return [nested]
    if isinstance(nested, Mapping) or len(nested) != leading[0]:
        raise ValueError(f"it needs {leading[0]} items along an axis, as obs has")
    return [item for row in nested for item in _flat(row, leading[1:])]
