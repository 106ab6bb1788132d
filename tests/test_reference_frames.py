"""The pixels equal those of the 2018 program."""

import zlib

import numpy as np
import pytest

from large_scale_curiosity import make_env, stacks
from large_scale_curiosity.envs import games

from .env_helpers import FRAMES, needs, running, spec_of, step

SAME_ON_ALE_PY = [env for env, entry in FRAMES.items() if entry["same_on_ale_py"]]
PROTOCOL = {"noop_max": 1, "max_episode_steps": 250}


def check(entry, observations, rewards, ends):
    checksums = [f"{zlib.crc32(np.ascontiguousarray(ob)):08x}" for ob in observations]
    assert checksums == [entry["crc32"][i : i + 8] for i in range(0, 401 * 8, 8)]
    assert {str(t): r for t, r in enumerate(rewards) if r} == entry["rewards"]
    assert np.flatnonzero(ends).tolist() == entry["ends"]


def actions_for(entry):
    return np.random.RandomState(0).randint(entry["actions"], size=400)


@pytest.mark.parametrize(
    ("env_id", "emulator"),
    [pytest.param(env, "atari-py", marks=needs("atari_py")) for env in FRAMES]
    + [(env, "ale-py") for env in SAME_ON_ALE_PY],
)
def test_frames(env_id, emulator):
    entry, env = FRAMES[env_id], make_env(env_id, seed=1, emulator=emulator, **PROTOCOL)
    assert env.action_space.n == entry["actions"]
    observations, rewards, ends = [env.reset()[0]], [], []
    for action in actions_for(entry):
        observation, reward, terminated, truncated, _ = env.step(action)
        observations.append(env.reset()[0] if terminated or truncated else observation)
        rewards.append(reward)
        ends.append(terminated or truncated)
    check(entry, observations, rewards, ends)


def test_the_games_said_to_match_on_ale_py_are_the_recorded_ones():
    assert len(FRAMES) == 58
    assert sorted(map(games.paper_id, games.SAME_ON_ALE_PY)) == sorted(SAME_ON_ALE_PY)


@pytest.mark.parametrize("env_id", ["BreakoutNoFrameskip-v4", "QbertNoFrameskip-v4"])
def test_the_pool_gives_the_same_frames(env_id):
    entry, rewards, ends = FRAMES[env_id], [], []
    with running(spec_of(env_id, **PROTOCOL), seeds=[7, 8, 1]) as envs:
        stack = np.repeat(envs.seen.frames[:, None], 4, 1)
        observations = [stacks.join(stack, 1)[2]]
        for action in actions_for(entry):
            step(envs, action)
            ended = envs.terminated | envs.truncated
            stack = stacks.push(stack, envs.seen.frames, ended)
            observations.append(stacks.join(stack, 1)[2])
            rewards.append(envs.rewards[2])
            ends.append(ended[2])
    check(entry, observations, rewards, ends)
