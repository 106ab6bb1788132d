"""The pixels equal those of the 2018 program."""

import zlib

import numpy as np
import pytest

from large_scale_curiosity import make_env
from large_scale_curiosity.envs import games
from large_scale_curiosity.envs.pool import Pool
from large_scale_curiosity.runtime.arena import Arena
from large_scale_curiosity.runtime.rollout import Rollout
from large_scale_curiosity.settings.resolve import resolve

from . import reference as ref
from .helpers import needs

FRAMES = ref.record("frames")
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
def test_training_sees_the_same_frames(env_id):
    """Through the workers, the rollout's single frames and the graph that stacks them."""
    entry = FRAMES[env_id]
    config = resolve({"env": env_id, "ext_reward": "raw", "nlumps": 2, **PROTOCOL})
    arena, agent = Arena.surveyed(config, cores=2), ref.make_agent()
    script = actions_for(entry)
    observations, rewards, ends = [], [], []
    with Pool(arena.recipe, arena.survey, [7, 8, 1], workers=2, timeout=60) as pool:
        pool.wait_until_ready()
        rollout = Rollout(pool, config, 100, np.random.default_rng(0))
        for first in range(0, 400, 100):
            # The policy is asked for each lump, and once more after the last step.
            calls = iter(np.repeat([*script[first : first + 100], 0], 2))

            def act(observed, rng, calls=calls):
                return {"actions": np.full((len(observed["ages"]), 1), next(calls))}

            arrays, inputs = rollout.collect(act)[0].arrays, agent.model.inputs
            feed = {inputs.feeds[name]: arrays[name] for name in ("frames", "ages")}
            observations += list(agent.run(inputs.raw_sequence, feed)[2, bool(first) :])
            rewards += arrays["rewards"][2].tolist()
            ends += arrays["starts"][2, 1:].tolist()
    check(entry, observations, rewards, ends)
