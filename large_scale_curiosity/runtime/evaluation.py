"""Plays whole episodes, to score a policy."""

import dataclasses
from collections.abc import Callable

import numpy as np

from ..interfaces import Episode
from .arena import Arena
from .rollout import Act, Rollout

LONGEST_EPISODE = 100_000
"""The step limit of an environment that has none, so that an evaluation ends."""

_MOST_ENVS = 32
_STEPS_AT_A_TIME = 64


def play_episodes(
    arena: Arena,
    act: Act,
    count: int,
    rng: np.random.Generator,
    on_episode: Callable[[], object] = lambda: None,
) -> list[Episode]:
    """Each environment's share of the episodes is fixed beforehand.

    Taking the first `count` to finish would favour the short ones.
    """
    config = arena.config
    limited = dataclasses.replace(
        config, max_episode_steps=config.max_episode_steps or LONGEST_EPISODE
    )
    arena = dataclasses.replace(arena, recipe=dataclasses.replace(arena.recipe, config=limited))
    owed = [len(share) for share in np.array_split(range(count), min(count, _MOST_ENVS))]
    played: list[Episode] = []
    with arena.pool(len(owed), rng) as pool:
        pool.wait_until_ready()
        rollout = Rollout(pool, config, _STEPS_AT_A_TIME, rng)
        while any(owed):
            for _, episode in rollout.collect(act)[1]:
                if owed[episode.env]:
                    owed[episode.env] -= 1
                    played.append(episode)
                    on_episode()
    return sorted(played, key=lambda episode: episode.env)
