"""Our bonuses inside Stable-Baselines3, in one process with PyTorch."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest

from large_scale_curiosity import add_bonus, make_bonus, plot

from . import helpers
from .helpers import ROOT
from .test_wrappers import VISITS, Walk, check_training, watch

pytestmark = pytest.mark.trainers


@pytest.mark.parametrize("count_by", VISITS)
def test_a_vec_env(count_by, monkeypatch):
    from stable_baselines3.common.vec_env import DummyVecEnv

    env = add_bonus(
        DummyVecEnv([Walk, lambda: Walk(3)]), "count", 0.5, count_by=count_by, nsteps_per_seg=4
    )
    trained = watch(env.shaper, monkeypatch)
    env.reset()
    played = [env.step(np.array([0, 1])) for _ in range(10)]
    wanted = 0.5 / np.sqrt(VISITS[count_by] * 2)
    np.testing.assert_allclose([step[1][0] for step in played], 7 + wanted, 1e-6)
    np.testing.assert_allclose([step[3][0]["bonus"] for step in played], wanted, 1e-6)
    assert played[4][3][0]["episode"]["r"] == 35
    check_training(trained)


def test_logged_scores_are_the_tasks_own_and_can_be_plotted(tmp_path):
    from stable_baselines3 import PPO
    from stable_baselines3.common.logger import configure

    model = PPO("MlpPolicy", add_bonus(Walk(), "count", 1), n_steps=64, device="cpu")
    model.set_logger(configure(str(tmp_path / "ppo"), ["csv"]))
    model.learn(128)
    assert np.median(model.rollout_buffer.rewards) > 7
    assert plot(tmp_path, env="Walk").scores == {"Walk": {"ppo (Stable-Baselines3)": [35]}}


def test_monitor_files_of_atari_count_frames(tmp_path):
    import ale_py  # noqa: F401
    from stable_baselines3.common.atari_wrappers import MaxAndSkipEnv
    from stable_baselines3.common.env_util import make_vec_env

    limit = {"max_episode_steps": 40}
    folder = str(tmp_path / "ppo")
    env = make_vec_env(
        "PongNoFrameskip-v4", monitor_dir=folder, wrapper_class=MaxAndSkipEnv, env_kwargs=limit
    )
    env.reset()
    for _ in range(20):
        env.step([0])
    env.close()
    assert "Pong,ppo (monitor files),1,80,80," in plot(tmp_path).table("csv")


def test_it_takes_tensors_from_a_replay_buffer():
    from stable_baselines3 import DQN

    env = gymnasium.make("CartPole-v1")
    samples = DQN("MlpPolicy", env, device="cpu").learn(50).replay_buffer.sample(32)
    bonus = make_bonus("icm", env.observation_space, env.action_space)
    losses = bonus.update(
        samples.observations, samples.actions, samples.next_observations, samples.dones
    )
    assert set(losses) == {"aux", "dyn_loss"} and np.isfinite([*losses.values()]).all()


@pytest.mark.parametrize("first", ["import torch", "made = bonus()"])
def test_pytorch_is_left_alone_whichever_comes_first(first):
    script = f"""
import gymnasium, large_scale_curiosity as ours, threadpoolctl
def bonus():
    return ours.add_bonus(gymnasium.make("CartPole-v1"), "e3b", nsteps_per_seg=64)
from large_scale_curiosity.runtime import hardware
hardware.keeping_freed_memory = None  # The one place that sets the allocator.
{first}
import stable_baselines3, torch
def threads():
    pools = {{x["filepath"]: x["num_threads"] for x in threadpoolctl.threadpool_info()}}
    return pools | {{"torch": torch.get_num_threads()}}
before, env = threads(), bonus()
stable_baselines3.PPO("MlpPolicy", env, n_steps=128, device="cpu").learn(128)
assert env.shaper.losses and before.items() <= threads().items()
assert env.shaper.bonus.config.device == "cpu"
"""
    done = helpers.python(script)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("words", "ending"),
    [
        ("sb3_multiroom.py noveld --steps 4096 --episodes 4", "score 0."),
        ("sb3_mountain_car.py rnd --steps 1200", "no goal"),
    ],
)
def test_the_examples(words, ending):
    command = [sys.executable, *words.split()]
    assert ending in subprocess.check_output(command, cwd=ROOT / "docs/examples", text=True)
