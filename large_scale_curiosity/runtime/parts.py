"""Cuts a rollout or a minibatch into parts, each one run of the graph."""

import math
from dataclasses import dataclass

import numpy as np

from ..interfaces import Array, Batch

_SMALLEST = 16  # Transitions. With fewer, the time goes on reading the weights.


@dataclass(frozen=True)
class Stretches:
    """`length` steps from each `times[i]` on, of environment `envs[i]`."""

    envs: Array
    times: Array
    length: int

    @property
    def size(self) -> int:
        return len(self.envs) * self.length

    def index(self, extra: int = 0) -> tuple[Array, Array]:
        """Picks these stretches, and `extra` further steps, from a `[B, time, …]` array."""
        return self.envs[:, None], self.times[:, None] + np.arange(self.length + extra)

    def take(self, batch: Batch, name: str) -> Array:
        array = batch.arrays[name]
        return array[self.index(array.shape[1] - batch.steps)]


def whole(batch: Batch) -> Stretches:
    return Stretches(np.arange(batch.envs), np.zeros(batch.envs, int), batch.steps)


def segments(numbers: Array, per_env: int, length: int) -> Stretches:
    """The segments with these numbers, which run through one environment after another."""
    envs, places = np.divmod(numbers, per_env)
    return Stretches(envs, places * length, length)


def cut(stretches: Stretches, size: int, lanes: int, keep_time: bool) -> list[Stretches]:
    """Near-equal parts of about `size` transitions at most, as many for each lane.

    With `keep_time`, for recurrence or looking ahead, no stretch is cut in two.
    """
    count = lanes * math.ceil(stretches.size / size / lanes)
    count = max(1, min(count, stretches.size // _SMALLEST))
    rows = np.arange(len(stretches.envs))
    pieces = 1 if keep_time else math.ceil(count / len(rows))
    return [
        Stretches(stretches.envs[group], stretches.times[group] + steps[0], len(steps))
        for group in np.array_split(rows, min(count, len(rows)))
        for steps in np.array_split(np.arange(stretches.length), pieces)
    ]
