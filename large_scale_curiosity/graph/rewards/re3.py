"""Seo et al. (2021), "State Entropy Maximization with Random Encoders" (RE3)."""

from dataclasses import asdict, dataclass

import numpy as np

from ...batch import Batch
from ...interfaces import Array, State
from ...maths.moments import Moments
from ...maths.neighbours import nearest_others, one_thread
from ...options import option
from ..encoders import encode
from ..inputs import Inputs
from .base import Hooks, Method, RewardOps, refuse_features


@dataclass(frozen=True)
class Options:
    re3_neighbours: int = option(5, "k: the nearest states that are compared", low=1, high=1000)
    re3_size: int = option(64, "length of the random features", low=1, high=1024)
    re3_memory: int = option(10_000, "the latest steps that are searched", low=2, high=10**6)


class Entropy(Hooks):
    """r_t = log(1 + d / σ), for d the mean distance from φ(o′_t) to its k nearest neighbours.

    The memory serves all environments, and outlasts episodes. It has the latest `features`,
    this rollout's among them, and the `moments` of d, whose deviation is σ.
    """

    def __init__(self, options: Options) -> None:
        self._options = options

    def initial_memory(self, envs: int) -> State:
        features = np.empty((0, self._options.re3_size), np.float32)
        return {"features": features, "moments": asdict(Moments())}

    def score(self, batch: Batch, reward: Array, memory: State) -> tuple[Array, State]:
        options, new = self._options, np.concatenate(reward.swapaxes(0, 1))  # In order of time.
        known = np.concatenate([memory["features"], new])[-max(options.re3_memory, len(new)) :]
        with one_thread():
            distances = np.sqrt(nearest_others(known, len(new), options.re3_neighbours))
        found = np.isfinite(distances)
        d = distances.sum(1, where=found) / np.maximum(found.sum(1), 1)
        moments = Moments(**memory["moments"]).merge(Moments.of(d))
        bonus = np.log1p(d / np.sqrt(moments.variance)).reshape(batch.steps, batch.envs).T
        return bonus, {"features": known, "moments": asdict(moments)}


def build(inputs: Inputs, options: Options) -> RewardOps:
    phi = encode(inputs, "re3 encoder", inputs.next_observations, options.re3_size)
    return RewardOps(phi, hooks=Entropy(options))


BUILT_IN = {"re3": Method(build, Options, {"final_obs": 1}, refuse_features, stepwise=True)}
