"""The arithmetic outside the graph, against its formulas written slowly."""

import numpy as np
import pytest

from large_scale_curiosity import UsageError
from large_scale_curiosity.interfaces import Batch, Comm
from large_scale_curiosity.maths.advantages import gae
from large_scale_curiosity.maths.moments import Moments, RewardScaler
from large_scale_curiosity.maths.schedules import schedule
from large_scale_curiosity.runtime import parts
from large_scale_curiosity.runtime.targets import Targets
from large_scale_curiosity.settings.resolve import resolve

SEEDS = range(10)


def slow_gae(rewards, values, ends, gamma, lam):
    result = np.zeros(rewards.shape)
    for b, t in np.ndindex(rewards.shape):
        for k in range(t, rewards.shape[1]):
            ended = ends is not None and ends[b, k]
            delta = rewards[b, k] + (0 if ended else gamma * values[b, k + 1]) - values[b, k]
            result[b, t] += (gamma * lam) ** (k - t) * delta
            if ended:
                break
    return result


@pytest.mark.parametrize("seed", SEEDS)
def test_advantages(seed):
    rng = np.random.default_rng(seed)
    envs, steps = rng.integers(1, 12, 2)
    rewards, values = rng.normal(size=(envs, steps)), rng.normal(size=(envs, steps + 1))
    arguments = (rewards, values, rng.random(rewards.shape) < 0.3 if seed % 2 else None)
    gamma, lam = rng.random(2)
    np.testing.assert_allclose(gae(*arguments, gamma, lam), slow_gae(*arguments, gamma, lam))


@pytest.mark.parametrize("seed", SEEDS)
def test_merged_moments_are_those_of_all_the_samples(seed):
    rng = np.random.default_rng(seed)
    samples = rng.normal(1e4, 2, (50, 3))
    first, second = np.split(samples, [rng.integers(1, 50)])
    merged = Moments.of(first).merge(Moments.of(second))
    np.testing.assert_allclose([merged.mean, merged.variance], [samples.mean(0), samples.var(0)])


def test_rewards_are_scaled_by_a_sum_that_runs_across_rollouts():
    rewards = np.random.default_rng(0).normal(1, 1, (3, 40))
    sums = [[sum(0.9 ** (t - k) * r[k] for k in range(t + 1)) for t in range(40)] for r in rewards]
    scaler = RewardScaler(3, 0.9, Comm())
    scaler(rewards[:, :25])
    np.testing.assert_allclose(scaler(rewards[:, 25:]), rewards[:, 25:] / np.std(sums), 1e-5)


def random_rollout(heads):
    rng = np.random.default_rng(1)
    arrays = {
        "rewards": rng.normal(size=(3, 9)),
        "values": rng.normal(size=(3, 10, heads)),
        "starts": rng.random((3, 10)) < 0.3,
    }
    return Batch(9, arrays), rng.random((3, 9))


def test_targets_without_scaling():
    batch, intrinsic = random_rollout(1)
    config = resolve({"envs_per_process": 3, "norm_rew": 0, "norm_adv": 0, "ext_coeff": 2})
    Targets(config, Comm()).add_to(batch, intrinsic, int_coeff=0.5)
    rewards, values = 2 * batch.arrays["rewards"] + 0.5 * intrinsic, batch.arrays["values"][..., 0]
    expected = slow_gae(rewards, values, None, 0.99, 0.95)
    np.testing.assert_allclose(batch.arrays["advantages"], expected, 1e-6)


def test_two_value_heads_have_their_own_returns():
    batch, intrinsic = random_rollout(2)
    config = resolve({"envs_per_process": 3, "num_vf": 2, "gamma": 0.9, "gamma_ext": 0.5})
    Targets(config, Comm()).add_to(batch, intrinsic, int_coeff=0.25)
    arrays, scaled = batch.arrays, RewardScaler(3, 0.9, Comm())(intrinsic)
    inner = slow_gae(scaled, arrays["values"][..., 0], None, 0.9, 0.95)
    outer = slow_gae(
        arrays["rewards"], arrays["values"][..., 1], arrays["starts"][:, 1:], 0.5, 0.95
    )
    mixed = 0.25 * inner + outer
    np.testing.assert_allclose(arrays["advantages"], (mixed - mixed.mean()) / mixed.std(), 1e-5)
    returns = np.stack([inner, outer], -1) + arrays["values"][:, :-1]
    np.testing.assert_allclose(arrays["returns"], returns, 1e-5)


@pytest.mark.parametrize(
    ("text", "factors"),
    [
        ("constant", [1, 1, 1, 1, 1]),
        ("linear", [1, 0.8, 0.5, 0.2, 0]),
        ("linear:0.5", [1, 0.9, 0.75, 0.6, 0.5]),
        ("exponential:0.5", [1, 0.5**2, 0.5**5, 0.5**8, 0.5**20]),
        ("exponential:0.5:0.1", [1, 0.25, 0.1, 0.1, 0.1]),
        ("middle_drop", [1, 0.8, 0.075, 0.075, 0.075]),
        ("double_linear_con", [1, 0.6, 0.125, 0.125, 0.125]),
        ("double_middle_drop", [1, 0.8, 0.075, 0.125, 0.125]),
    ],
)
def test_schedules(text, factors):
    factor = schedule(text, horizon=10**6)
    assert [factor(int(p * 1e6)) for p in (0, 0.2, 0.5, 0.8, 2)] == pytest.approx(factors)


@pytest.mark.parametrize(
    "text", ["lineer", "linear:x", "exponential", "exponential:2", "linear:-1"]
)
def test_bad_schedules(text):
    with pytest.raises(UsageError, match="schedule"):
        schedule(text, 1)


@pytest.mark.parametrize("seed", range(30))
def test_parts_cover_each_transition_once(seed):
    rng = np.random.default_rng(seed)
    per_env, length, size, lanes = rng.integers(1, [4, 200, 300, 9]).tolist()
    numbers = rng.permutation(6 * per_env)[: rng.integers(1, 7)]
    minibatch, keep_time = parts.segments(numbers, per_env, length), bool(seed % 2)
    expected, seen = np.zeros((2, 6, per_env * length), int)
    expected.reshape(-1, length)[numbers] = 1
    for piece in parts.cut(minibatch, size, lanes, keep_time):
        np.add.at(seen, piece.index(), 1)
        assert piece.length == length or not keep_time
    np.testing.assert_array_equal(seen, expected)
