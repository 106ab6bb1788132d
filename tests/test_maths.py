"""The arithmetic outside the graph, against its formulas written slowly."""

import numpy as np
import pytest

from large_scale_curiosity import UsageError
from large_scale_curiosity.batch import Batch
from large_scale_curiosity.interfaces import Actions, Comm, Spaces
from large_scale_curiosity.maths.advantages import gae
from large_scale_curiosity.maths.moments import Moments, RewardScaler
from large_scale_curiosity.maths.schedules import schedule
from large_scale_curiosity.parts import Draws, Part
from large_scale_curiosity.runtime.advantages import Advantages
from large_scale_curiosity.settings.resolve import resolve

SEEDS = range(10)
SPACES = Spaces((1,), 1, Actions("discrete", (2,)))


def slow_gae(rewards, values, gamma, lam, ends=None, final=None):
    """A return stops where `ends` says, and goes on from `final` there."""
    result = np.zeros(rewards.shape)
    for b, t in np.ndindex(rewards.shape):
        for k in range(t, rewards.shape[1]):
            ended = ends is not None and ends[b, k]
            delta = rewards[b, k] + gamma * (final[b, k] if ended else values[b, k + 1])
            result[b, t] += (gamma * lam) ** (k - t) * (delta - values[b, k])
            if ended:
                break
    return result


@pytest.mark.parametrize("seed", SEEDS)
def test_advantages(seed):
    rng = np.random.default_rng(seed)
    envs, steps = rng.integers(1, 12, 2)
    (rewards, final), values = rng.normal(size=(2, envs, steps)), rng.normal(size=(envs, steps + 1))
    ends, (gamma, lam) = rng.random(rewards.shape) < 0.3 * (seed % 2), rng.random(2)
    found = gae(rewards, values[:, :-1], np.where(ends, final, values[:, 1:]), ends, gamma, lam)
    np.testing.assert_allclose(found, slow_gae(rewards, values, gamma, lam, ends, final))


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


def blank_batch(envs, steps, **fields):
    return Batch.of(SPACES, np.zeros((envs, steps + 1, 1)), np.zeros((envs, steps), int), **fields)


def random_rollout(heads):
    """Half the ends are time limits, which have final values."""
    rng = np.random.default_rng(1)
    starts = rng.random((3, 10)) < 0.3
    cut = starts[:, 1:] & (rng.random((3, 9)) < 0.5)
    assert 0 < cut.sum() < starts[:, 1:].sum()
    fields = {
        "rewards": rng.normal(size=(3, 9)),
        "values": rng.normal(size=(3, 10, heads)),
        "final_values": rng.normal(size=(3, 9, heads)) * cut[..., None],
    }
    return blank_batch(3, 9, starts=starts, **fields), rng.random((3, 9))


@pytest.mark.parametrize("use_news", [0, 1])
def test_advantages_without_scaling(use_news):
    batch, intrinsic = random_rollout(1)
    flags = {"norm_rew": 0, "norm_adv": 0, "ext_coeff": 2, "use_news": use_news}
    Advantages(resolve({"envs_per_process": 3, **flags}), Comm()).add_to(batch, intrinsic, 0.5)
    rewards, ends = 2 * batch.rewards + 0.5 * intrinsic, batch.ends if use_news else None
    expected = slow_gae(rewards, batch.values[..., 0], 0.99, 0.95, ends, batch.final_values[..., 0])
    np.testing.assert_allclose(batch.advantages, expected, 1e-6)


def test_two_value_heads_have_their_own_returns():
    batch, intrinsic = random_rollout(2)
    config = resolve({"envs_per_process": 3, "num_vf": 2, "gamma": 0.9, "gamma_ext": 0.5})
    Advantages(config, Comm()).add_to(batch, intrinsic, int_coeff=0.25)
    values, final = batch.values, batch.final_values
    inner = slow_gae(RewardScaler(3, 0.9, Comm())(intrinsic), values[..., 0], 0.9, 0.95)
    outer = slow_gae(batch.rewards, values[..., 1], 0.5, 0.95, batch.ends, final[..., 1])
    mixed = 0.25 * inner + outer
    np.testing.assert_allclose(batch.advantages, (mixed - mixed.mean()) / mixed.std(), 1e-5)
    np.testing.assert_allclose(batch.returns, np.stack([inner, outer], -1) + values[:, :-1], 1e-5)


def test_a_batch_refuses_an_array_with_the_wrong_place_in_time():
    with pytest.raises(ValueError, match=r"values must start with \(3, 10\)"):
        blank_batch(3, 9, values=np.zeros((3, 9, 1)))
    with pytest.raises(ValueError, match=r"mine must start with \(3, 9\)"):
        blank_batch(3, 9, extras={"mine": np.zeros((3, 10))})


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
    per_env, length, size, threads = rng.integers(1, [4, 200, 300, 9]).tolist()
    numbers, batch = (
        rng.permutation(6 * per_env)[: rng.integers(1, 7)],
        blank_batch(6, per_env * length),
    )
    minibatch = Part.segments(batch, Draws.of(batch, rng), numbers, length)
    expected, seen = np.zeros((2, 6, per_env * length), int)
    expected.reshape(-1, length)[numbers] = 1
    keep_time, position = bool(seed % 2), 0
    for part in minibatch.cut(size, 16, threads, keep_time):
        np.add.at(seen, part.index, 1)
        assert (part.length == length or not keep_time) and part.first_position == position
        position += part.size
    np.testing.assert_array_equal(seen, expected)
