"""A reward method with memory: r_t = 1 / √N(o′_t), where N counts visits within the episode."""

import hashlib
from collections import Counter
from dataclasses import dataclass

import numpy as np

from large_scale_curiosity.batch import Batch
from large_scale_curiosity.graph.inputs import Inputs
from large_scale_curiosity.graph.rewards import Hooks, Method, RewardOps
from large_scale_curiosity.options import option


@dataclass(frozen=True)
class Options:
    count_key: str = option("", "count this entry of `info`, and not the observation")


class EpisodicCount(Hooks):
    """The memory is a `Counter` of states for each environment."""

    def __init__(self, key: str) -> None:
        self.key = key

    def initial_memory(self, envs: int) -> list[Counter]:
        return [Counter() for _ in range(envs)]

    def score(self, batch: Batch, reward: np.ndarray, memory: list[Counter]) -> tuple:
        bonus = np.zeros((batch.envs, batch.steps))
        for env, visits in enumerate(memory):
            before, after = self.states(batch.of_envs(slice(env, env + 1)))
            for t in range(batch.steps):
                if batch.starts[env, t]:
                    visits.clear()
                    visits[digest(before[0, t])] = 1
                state = digest(after[0, t])
                visits[state] += 1
                bonus[env, t] = visits[state] ** -0.5
        return bonus, memory

    def states(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Before and after each step, `[B, T, …]`."""
        if self.key:
            return batch.info(self.key), batch.next_info(self.key)
        return batch.observations(), batch.next_observations()


def digest(state: np.ndarray) -> bytes:
    """Unlike `hash`, the same in every process, which a resumed run needs."""
    return hashlib.blake2b(state.tobytes(), digest_size=8).digest()


def build(inputs: Inputs, options: Options) -> RewardOps:
    return RewardOps(hooks=EpisodicCount(options.count_key))


def info(config) -> list[str]:
    return [config.options.count_key] if config.options.count_key else []


METHOD = Method(build, Options, info=info, stepwise=True)
