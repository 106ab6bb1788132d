"""Plays whole episodes, to score a policy."""

import dataclasses
from collections.abc import Callable

import numpy as np

from ..interfaces import Episode
from .actor import Act
from .environments import EnvFactory
from .rollout import Rollout

LONGEST_EPISODE = 100_000
"""The step limit of an environment that has none, so that an evaluation ends."""

_MOST_ENVS = 32
_STEPS_AT_A_TIME = 64


def play_episodes(
    factory: EnvFactory,
    act: Act,
    state_size: int,
    count: int,
    rng: np.random.Generator,
    on_step: Callable[[], object] = lambda: None,
    on_episode: Callable[[], object] = lambda: None,
) -> list[Episode]:
    """Each environment's share of the episodes is fixed beforehand.

    Taking the first `count` to finish would favour the short ones.
    """
    limit = factory.config.max_episode_steps or LONGEST_EPISODE
    config = dataclasses.replace(factory.config, max_episode_steps=limit, final_obs=False)
    owed = [len(share) for share in np.array_split(range(count), min(count, _MOST_ENVS))]
    played: list[Episode] = []
    with dataclasses.replace(factory, config=config).make(len(owed), rng) as envs:
        envs.wait_until_ready()
        rollout = Rollout(envs, config, _STEPS_AT_A_TIME, state_size)
        while any(owed):
            for _, episode in rollout.collect(act, rng, lambda fraction: on_step())[1]:
                if owed[episode.env]:
                    owed[episode.env] -= 1
                    played.append(episode)
                    on_episode()
    return sorted(played, key=lambda episode: episode.env)
