"""Pieces of a batch: minibatches, and the parts of them that one run of the graph takes."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from .batch import Batch
from .interfaces import Array


@dataclass(frozen=True)
class Draws:
    """What fixes the graph's random numbers in one pass over a batch.

    Attributes:
        seeds: One for each transition, uint32 `[B, T]`. How the work is cut then changes no draw.
        shared_key: For a draw that serves a whole minibatch.
    """

    seeds: Array
    shared_key: Array

    @classmethod
    def of(cls, batch: Batch, rng: np.random.Generator) -> Draws:
        seeds = rng.integers(2**32, size=(batch.envs, batch.steps), dtype=np.uint32)
        return cls(seeds, rng.integers(2**62, size=2))


@dataclass
class Part:
    """`length` steps from each `times[i]` on, of environment `envs[i]`.

    Attributes:
        first_position: The place of its first transition among those of its minibatch.
        frames_on_device: The batch's table is there already, so no frames need be fed.
    """

    batch: Batch
    draws: Draws
    envs: Array
    times: Array
    length: int
    first_position: int = 0
    frames_on_device: bool = False

    @classmethod
    def whole(cls, batch: Batch, draws: Draws) -> Part:
        return cls(batch, draws, np.arange(batch.envs), np.zeros(batch.envs, int), batch.steps)

    @classmethod
    def segments(cls, batch: Batch, draws: Draws, numbers: Array, length: int) -> Part:
        """The segments with these numbers, which run through one environment after another."""
        envs, places = np.divmod(numbers, batch.steps // length)
        return cls(batch, draws, envs, places * length, length)

    @property
    def size(self) -> int:
        return len(self.envs) * self.length

    @functools.cached_property
    def index(self) -> tuple[Array, Array]:
        """Picks this part from a `[B, time, …]` array."""
        return self.envs[:, None], self.times[:, None] + np.arange(self.length)

    def take(self, array: Array | None) -> Array:
        assert array is not None, "The batch lacks a field that the graph reads."
        return array[self.index]

    @functools.cached_property
    def _to_final(self) -> tuple[Array, Array]:
        """The rows of every distinct observation, `[n, S, stack]`, and o′_t's place among them.

        A row has o_0 to o_{T−1}, then o′_{T−1}, then the last observations of the episodes
        that ended earlier in it. Rows with fewer of those repeat o′_{T−1}.
        """
        following = self.take(self.batch.next_stacks)
        if self.length == 1:
            rows = np.concatenate([self.take(self.batch.stacks), following], 1)
            return rows, np.ones((len(rows), 1), int)
        ended = self.take(self.batch.ends)
        ended[:, -1] = False
        count = ended.cumsum(1)
        places = np.where(ended, self.length + count, np.arange(1, self.length + 1))
        after = following[:, -1:].repeat(1 + count.max(), 1)
        rows = np.concatenate([self.take(self.batch.stacks), after], 1)
        rows[np.nonzero(ended)[0], places[ended]] = following[ended]
        return rows, places

    def distinct(self, final_obs: bool) -> Array:
        """The rows of `Inputs.distinct`, `[n, S, stack]`."""
        if final_obs:
            return self._to_final[0]
        envs, times = self.index
        return self.batch.stacks[envs, np.concatenate([times, times[:, -1:] + 1], 1)]

    def next_places(self) -> Array:
        """Where each o′_t is among them with `--final_obs`, flattened: `[n, T]`."""
        rows, places = self._to_final
        return places + rows.shape[1] * np.arange(len(rows))[:, None]

    def cut(self, size: int, smallest: int, threads: int, keep_time: bool) -> list[Part]:
        """Near-equal parts of about `size` transitions at most, as many for each thread.

        With `keep_time`, no segment is cut in two.
        """
        count = threads * math.ceil(self.size / size / threads)
        count = max(math.ceil(self.size / size), min(count, self.size // smallest))
        if count == 1:
            return [self]
        rows = np.arange(len(self.envs))
        pieces = 1 if keep_time else min(math.ceil(count / len(rows)), self.length)
        parts, position = [], 0
        for group in np.array_split(rows, min(count, len(rows))):
            for steps in np.array_split(np.arange(self.length), pieces):
                where = {"envs": self.envs[group], "times": self.times[group] + steps[0]}
                parts.append(replace(self, **where, length=len(steps), first_position=position))
                position += parts[-1].size
        return parts
