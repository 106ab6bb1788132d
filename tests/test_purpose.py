"""Each method and policy does what it is for, on a small problem."""

import numpy as np
import pytest

from large_scale_curiosity import train
from large_scale_curiosity.batch import Batch
from large_scale_curiosity.graph.rewards import METHODS
from large_scale_curiosity.interfaces import Actions, InfoEntry, Spaces
from large_scale_curiosity.runtime.agent import Agent
from large_scale_curiosity.runtime.learner import Learner
from large_scale_curiosity.settings.resolve import resolve

from . import reference as ref
from .helpers import needs, rows

pytestmark = pytest.mark.slow
B, T, STATES, WIDTH = 4, 16, 6, 16
SPACES = Spaces((WIDTH,), 1, Actions("discrete", (2,)), info={"sound": InfoEntry((WIDTH,))})


class Room:
    """A ring of states, each with its own look and sound. The action steps left or right."""

    def __init__(self, seed, noisy=False):
        self.rng, self.noisy = np.random.default_rng(seed), noisy
        self.looks, self.sounds = self.rng.normal(size=(2, STATES, WIDTH))

    def batch(self):
        actions = self.rng.integers(2, size=(B, T))
        moves = np.concatenate([self.rng.integers(STATES, size=(B, 1)), 2 * actions - 1], 1)
        states = (
            self.rng.integers(STATES, size=moves.shape) if self.noisy else moves.cumsum(1) % STATES
        )
        return Batch.of(SPACES, self.looks[states], actions, info={"sound": self.sounds[states]})

    def reward(self, agent):
        return np.mean([ref.score(agent, self.batch()) for _ in range(4)])


def fresh_agent(method, **sizes):
    """The method alone: it is built, scored and trained with no policy and no environment."""
    flags = {"method": method, "envs_per_process": B, "nsteps_per_seg": T, "nminibatches": 1}
    config = resolve(flags | {"episodic": "none"} | sizes, with_env=False)
    return Agent(config, SPACES, cores=1, with_policy=False)


def live_in(room, agent, updates):
    learner, memory = Learner(agent), agent.hooks.initial_memory(B)
    for number in range(updates):
        batch = room.batch()
        learner.score(batch, memory, number)
        learner.train(batch, number, lr=3e-4)


# These reward change or distance, which need not fade. Their formulas have tests of their own.
UNFADING = {"none", "count", "e3b", "ride", "re3", "ngu"}


@pytest.mark.parametrize("method", sorted(set(METHODS.names()) - UNFADING - {"ama"}))
def test_the_reward_falls_on_the_familiar_and_stays_high_on_the_new(method):
    agent, home = fresh_agent(method), Room(0)
    # The surprise of `lbs` first rises, while its posterior learns to tell anything at all.
    first, later = (40, 120) if method == "lbs" else (3, 40)
    live_in(home, agent, first)
    early = home.reward(agent)
    live_in(home, agent, later)
    familiar, new = home.reward(agent), np.mean([Room(seed).reward(agent) for seed in (1, 2, 3)])
    assert familiar < early and new - familiar > 0.5 * abs(familiar)


def test_on_pure_noise_disagreement_dies_away_and_prediction_error_does_not():
    kept = {}
    for method in ("prediction", "disagreement"):
        agent, static = fresh_agent(method, width=256, feature_size=128), Room(0, noisy=True)
        live_in(static, agent, 10)  # By now each has learnt the mean, roughly.
        first = static.reward(agent)
        live_in(static, agent, 100)
        kept[method] = static.reward(agent) / first
    assert kept["disagreement"] < 0.2 and kept["prediction"] > 0.7


def test_ama_pays_for_the_new_and_not_for_noise():
    agent, static = fresh_agent("ama", width=64, feature_size=16), Room(0, noisy=True)
    live_in(static, agent, 150)
    new = np.mean([Room(seed).reward(agent) for seed in (1, 2, 3)])
    assert new > 5 * abs(static.reward(agent))


@needs("minigrid")
def test_a_bonus_crosses_rooms_that_plain_ppo_does_not(tmp_path):
    scores = {}
    for method in ("noveld", "none"):
        flags = {"preset": "minigrid", "method": method, "num_timesteps": 2e5, "quiet": True}
        folder = train("MiniGrid-MultiRoom-N7-S4-v0", logdir=tmp_path / method, **flags).folder
        scores[method] = float(rows(folder)[-1]["eprew"])
    assert scores["noveld"] > 0.5 and scores["none"] < 0.05


def final_score(folder, env, updates, **flags):
    size = {"envs_per_process": 32, "nsteps_per_seg": 16, "nminibatches": 2, "gamma": 0.9}
    train(env, logdir=folder, method="none", num_timesteps=updates * 512, **size | flags)
    return float(rows(folder)[-1]["eprew"])


@pytest.mark.parametrize("policy", ["cnn", "lstm", "lnlstm", "errorlstm"])
def test_only_a_recurrent_policy_remembers(policy, tmp_path):
    flags = {} if policy == "cnn" else {"lstm1_size": 64}
    score = final_score(tmp_path, "tests.toys:Memory", 40, policy=policy, lr=3e-4, **flags)
    assert score < 0.7 if policy == "cnn" else score > 0.9


def test_the_gaussian_policy_steers(tmp_path):
    """Standing still scores about −12, and the best policy about −1."""
    assert final_score(tmp_path, "tests.toys:Reach", 50) > -3


@pytest.mark.parametrize("transform", ["sqrt", "symlog"])
def test_categorical_values_learn_the_return(transform, tmp_path):
    head = {"value_head": "categorical", "value_transform": transform, "norm_rew": 0}
    assert final_score(tmp_path, "tests.toys:Cue", 40, lr=3e-4, **head) > 9
    # With k of 10 steps left, each paying 1, the return is (1 − 0.9^k) / 0.1.
    expected = np.mean([(1 - 0.9**k) / 0.1 for k in range(1, 11)])
    values = [float(row["vpredmean"]) for row in rows(tmp_path)[-10:]]
    assert np.mean(values) == pytest.approx(expected, 0.1)
