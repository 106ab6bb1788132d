"""The episodic reward of Badia et al. (2020), "Never Give Up"."""

from dataclasses import dataclass

import numpy as np

from ...interfaces import Array, State
from ...maths.neighbours import nearest_earlier
from ...options import option
from ..inputs import Inputs
from ..rewards.base import Method, RewardOps
from .base import DEFAULTS, EpisodicHooks, learn_embedding

CLUSTER, EPSILON, CONSTANT, MOST_SIMILAR = 0.008, 1e-4, 0.001, 8.0


@dataclass(frozen=True)
class Options:
    num_neighbours: int = option(10, "k: the nearest states that are compared", low=1, high=1000)
    neighbours_size: int = option(32, "length of their embedding", low=1, high=1024)
    neighbours_memory: int = option(
        5000, "the latest steps of an episode that are searched", low=1, high=10**6
    )


class Neighbours(EpisodicHooks):
    """e = 1 / s, or 0 if s > 8, where s = √Σ ε / (max(dᵢ / m − ξ, 0) + ε) + c.

    dᵢ are the squared distances to the episode's k nearest states, and m is the mean of all
    such distances so far. The memory has those `states`, and m's `sum` and `count`.
    """

    def __init__(self, options: Options) -> None:
        self._k, self._most = options.num_neighbours, options.neighbours_memory

    def begin(self, memory: State | None, first: Array) -> State:
        return (memory or {"sum": 0.0, "count": 0}) | {"states": first[None].copy()}

    def visit(self, memory: State, states: Array) -> tuple[Array, State]:
        known = np.concatenate([memory["states"], states])
        distances = nearest_earlier(known, len(states), self._k)  # Infinite where there are few.
        found = np.isfinite(distances)
        sums = memory["sum"] + distances.sum(1, where=found).cumsum()
        counts = memory["count"] + found.sum(1).cumsum()
        relative = distances / np.maximum(sums / counts, 1e-30)[:, None]
        kernel = EPSILON / (np.maximum(relative - CLUSTER, 0) + EPSILON)
        similarity = np.sqrt(kernel.sum(1)) + CONSTANT
        memory = {"sum": float(sums[-1]), "count": int(counts[-1]), "states": known[-self._most :]}
        return np.where(similarity > MOST_SIMILAR, 0, 1 / similarity), memory


def build(inputs: Inputs, options: Options) -> RewardOps:
    return learn_embedding(inputs, options.neighbours_size, Neighbours(options))


BUILT_IN = {"neighbours": Method(build, Options, DEFAULTS, stepwise=True)}
