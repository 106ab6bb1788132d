"""The statistics of the observations that random play shows."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from .. import stacks
from ..interfaces import Array, Spaces

_NUMBERS_AT_A_TIME = 2**18


def moments_of(
    steps: Iterator[tuple[Array, Array | bool]], spaces: Spaces, envs: int = 1
) -> tuple[Array, Array]:
    """The mean and population deviation of each element of the stacked observations.

    Args:
        steps: Each step's frames `[envs, *frame]`, and whether each begins an episode.
        spaces: The environment's.
        envs: How many play side by side.
    """
    depth, length = spaces.stack, math.prod(spaces.frame)
    at_a_time = max(_NUMBERS_AT_A_TIME // (envs * length), 4 * depth)
    # The first rows keep the last frames of the part before, which later stacks still hold.
    frames, ages = np.zeros((depth + at_a_time, envs, length)), np.zeros(envs, int)
    starts = np.zeros((at_a_time, envs), bool)
    sums, total, origin = np.zeros((2, depth, length)), 0, None
    while True:
        count = 0
        for count, (frame, start) in enumerate(itertools.islice(steps, at_a_time), 1):
            frames[depth + count - 1], starts[count - 1] = frame.reshape(envs, length), start
        if not count:
            break
        # Differences from the first frame keep their precision when the mean is large.
        origin = frames[depth, 0].copy() if origin is None else origin
        frames[depth : depth + count] -= origin
        now = np.arange(count)[:, None]
        began = np.maximum.accumulate(np.where(starts[:count], now, -1 - ages))
        # How often each frame stands in each slot. An episode's first fills the older slots.
        held = [np.maximum(now - lag, began) + depth for lag in reversed(range(depth))]
        table = frames[: depth + count].reshape(-1, length)
        rows = [(times * envs + np.arange(envs)).ravel() for times in held]
        uses = np.array([np.bincount(slot, minlength=len(table)) for slot in rows], float)
        sums += uses @ table, uses @ table**2
        ages, total = count - 1 - began[-1], total + count * envs
        frames[:depth] = frames[count : count + depth]
    assert origin is not None
    mean, mean_square = sums / total
    moments = np.stack([mean + origin, np.sqrt(np.maximum(mean_square - mean**2, 0))], 1)
    mean, deviation = stacks.join(moments.reshape(depth, 2, *spaces.frame), 0)
    return mean, deviation
