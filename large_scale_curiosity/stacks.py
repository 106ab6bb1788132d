"""Frame stacking: an observation is an environment's last few frames, oldest first."""

import numpy as np

from .interfaces import Array


def push(stacks: Array, newest: Array, starts: Array) -> Array:
    """Drops each stack's oldest entry and adds the newest. An episode's first fills its stack.

    The entries may be frames, or the numbers of the rows in which frames are stored.

    Args:
        stacks: `[B, depth, …]`.
        newest: `[B, …]`.
        starts: `[B]`, true where `newest` begins an episode.
    """
    pushed = np.concatenate([stacks[:, 1:], newest[:, None]], 1)
    pushed[starts] = newest[starts, None]
    return pushed


def join(stacks: Array, axis: int) -> Array:
    """Makes observations of stacks, whose frames run along `axis`, by joining their last axes."""
    if stacks.shape[axis] == 1:
        return stacks.squeeze(axis)
    return np.concatenate(np.moveaxis(stacks, axis, 0), -1)


def split(observations: Array, depth: int, axis: int) -> Array:
    """The inverse of `join`."""
    return np.stack(np.split(observations, depth, -1), axis)
