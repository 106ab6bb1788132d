"""Means and variances over all ranks and over time, and the reward scaling built on them."""

import functools
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from ..interfaces import Array, Comm, State


@dataclass(frozen=True)
class Moments:
    """The mean and population variance of `count` numbers or arrays, in float64.

    The defaults are the prior from which Baselines' running moments start.
    """

    mean: Any = 0.0
    variance: Any = 1.0
    count: float = 1e-4

    @classmethod
    def of(cls, samples: Array) -> Self:
        """The moments over the first axis."""
        count = len(samples)
        mean = np.add.reduce(samples, 0, np.float64) / count
        gaps = samples - mean
        return cls(mean, np.add.reduce(np.square(gaps, out=gaps)) / count, count)

    def merge(self, other: Moments) -> Moments:
        """The moments of both sets of samples together (Chan et al., 1979)."""
        count = self.count + other.count
        gap = other.mean - self.mean
        squares = (
            self.variance * self.count
            + other.variance * other.count
            + gap**2 * self.count * other.count / count
        )
        return Moments(self.mean + gap * other.count / count, squares / count, count)

    def over_ranks(self, comm: Comm) -> Moments:
        """The moments of all ranks' samples, the same to the last bit on each."""
        return functools.reduce(Moments.merge, comm.all_gather(self))


def discounted_sums(start: Array, rewards: Array, gamma: float) -> Array:
    """u_t = γ u_{t−1} + r_t, `[B, T]`, from the last u `[B]`."""
    sums = np.empty(rewards.shape)
    for t in range(rewards.shape[1]):
        start = sums[:, t] = gamma * start + rewards[:, t]
    return sums


class RewardScaler:
    """Divides rewards by the running deviation of u ← γu + r, which is never reset."""

    def __init__(self, envs: int, gamma: float, comm: Comm) -> None:
        self._gamma = gamma
        self._comm = comm
        self._sums = np.zeros(envs)
        self._moments = Moments()

    def __call__(self, rewards: Array) -> Array:
        """Takes the next rollout's rewards `[B, T]` into account, then scales them."""
        sums = discounted_sums(self._sums, rewards, self._gamma)
        self._sums = sums[:, -1]
        self._moments = self._moments.merge(Moments.of(sums.ravel()).over_ranks(self._comm))
        return self.apply(rewards)

    def apply(self, rewards: Array) -> Array:
        return rewards / np.sqrt(self._moments.variance)

    def get_state(self) -> State:
        return {"sums": self._sums, "moments": asdict(self._moments)}

    def set_state(self, state: State) -> None:
        self._sums = state["sums"]
        self._moments = Moments(**state["moments"])
