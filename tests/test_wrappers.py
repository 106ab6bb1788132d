"""`add_bonus`, on Gymnasium's environments and batches."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from large_scale_curiosity import UsageError, add_bonus, load_bonus, make_bonus, train

from .helpers import needs


class Walk(gymnasium.Env):
    """Counts 0, 1, 2, 1, 2, … for `length` steps, then shows 3, which no other step does."""

    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)

    def __init__(self, length=5):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {"room": 0}

    def step(self, action):
        self.steps += 1
        is_over = self.steps == self.length
        obs = 3 if is_over else 2 - self.steps % 2
        return obs, 7.0, False, is_over, {"room": 0 if self.steps == 2 else obs}


VISITS = {"observation": [1, 1, 2, 2, 1], "room": [1, 2, 2, 1, 1]}


def watch(shaper, monkeypatch):
    """Turns the scaling off, and returns the list of the batches that are trained on."""
    trained = []
    monkeypatch.setattr(shaper.bonus, "scale", lambda bonus, learning: bonus)
    monkeypatch.setattr(shaper.bonus, "train", trained.append)
    return trained


def check_training(trained):
    """No transition runs from one episode into the next, and ends lead to the last observation."""
    assert len(trained) >= 2
    for steps in trained:
        before, after = steps.obs.argmax(-1), steps.next_obs.argmax(-1)
        assert (before != 3).all() and (after != 0).all()
        assert ((after == 3) == steps.ends).all() and (steps.truncated == steps.ends).all()
        assert ((after[:, :-1] == before[:, 1:]) | steps.ends[:, :-1]).all()


@pytest.mark.parametrize("count_by", VISITS)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_autoreset_mode(mode, count_by, monkeypatch):
    batch = gymnasium.vector.SyncVectorEnv([Walk, lambda: Walk(3)], autoreset_mode=mode)
    env = add_bonus(batch, "count", 0.5, count_by=count_by, nsteps_per_seg=8)
    trained, earned = watch(env.shaper, monkeypatch), []
    env.reset()
    for _ in range(18):
        _, rewards, _, ended, info = env.step([0, 1])
        np.testing.assert_allclose(rewards, info["task_reward"] + info["bonus"])
        assert ((info["task_reward"] == 7) == (info["bonus"] > 0)).all()
        earned += [info["bonus"][0]] * bool(info["bonus"][0])
        if mode == AutoresetMode.DISABLED and ended.any():
            env.reset(options={"reset_mask": ended})
    np.testing.assert_allclose(earned[:15], 0.5 / np.sqrt(VISITS[count_by] * 3), 1e-6)
    check_training(trained)


def test_one_environment(monkeypatch):
    env = add_bonus(
        gymnasium.wrappers.RecordEpisodeStatistics(Walk()), "count", 1, nsteps_per_seg=5
    )
    trained = watch(env.shaper, monkeypatch)
    for _ in range(2):
        env.reset()
        played = [env.step(0) for _ in range(5)]
        np.testing.assert_allclose(
            [s[1] - 7 for s in played], np.power(VISITS["observation"], -0.5)
        )
        assert played[-1][4]["episode"]["r"] == 35
    check_training(trained)
    env.reset()
    env.step(0)
    env.reset()  # In mid-episode.
    bonuses = [env.step(0)[4]["bonus"] for _ in range(4)]
    assert bonuses[0] == 1 and trained[-1].ends[0, 0]


def test_it_trains_as_steps_go_by_and_stays_within_its_weight():
    env = add_bonus(gymnasium.make_vec("CartPole-v1", 4, "sync"), "rnd", 0.1, nsteps_per_seg=8)
    env.reset(seed=0)
    env.action_space.seed(0)
    losses, bonuses = [], []
    for _ in range(200):
        bonuses.append(env.step(env.action_space.sample())[4]["bonus"])
        losses += env.shaper.losses.values()
    assert losses[-1] < 0.5 * losses[0] and 0.05 < np.max(bonuses) <= np.float32(0.1)
    env.shaper.training = False
    for _ in range(20):
        env.step(env.action_space.sample())
    assert env.shaper.losses["auxloss"] == losses[-1]


def test_a_monitor_outside_reports_the_tasks_score():
    env = gymnasium.wrappers.RecordEpisodeStatistics(add_bonus(Walk(), "count", 1))
    for _ in range(2):
        env.reset()
        *_, (_, reward, _, _, info) = [env.step(0) for _ in range(5)]
        assert reward > 7 and copy.deepcopy(info)["episode"]["r"] == 35


@needs("minigrid")
def test_a_runs_bonus_gets_its_info_or_says_so(tmp_path):
    name, flags = "minigrid:MiniGrid-Empty-5x5-v0", {"method": "count", "count_by": "position"}
    train(name, logdir=tmp_path, envs_per_process=1, num_timesteps=1, **flags)
    batch = add_bonus(gymnasium.make_vec(name, 1), load_bonus(tmp_path))
    batch.reset()
    with pytest.raises(UsageError, match="lacks 'position'"):
        batch.step([0])
    env = add_bonus(gymnasium.make(name), load_bonus(tmp_path))
    env.shaper.training = False
    env.reset()
    turn, forward, further = (env.step(action)[1] for action in (6, 2, 2))
    assert forward == further == pytest.approx(2**0.5 * turn)


def test_refusals():
    walk = Walk()
    with pytest.raises(UsageError, match="follows 2 environments, but env has 1"):
        add_bonus(walk, make_bonus("count", walk.observation_space, walk.action_space, 2))
    with pytest.raises(UsageError, match="cannot score one alone"):
        add_bonus(walk, "multistep")
    with pytest.raises(UsageError, match="env must be"):
        add_bonus("CartPole-v1", "count")
