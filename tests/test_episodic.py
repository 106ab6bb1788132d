"""The episodic bonuses against slow transcriptions, across episodes' and rollouts' ends."""

import json
import math
from collections import Counter

import numpy as np
import pytest

from large_scale_curiosity import digests, load_agent, train
from large_scale_curiosity.batch import Batch
from large_scale_curiosity.envs.episodes import RecordedEnv
from large_scale_curiosity.envs.make import EnvSpec
from large_scale_curiosity.errors import UsageError
from large_scale_curiosity.graph.episodic import EPISODIC, ellipse, neighbours
from large_scale_curiosity.interfaces import Actions, Spaces
from large_scale_curiosity.maths.neighbours import nearest_earlier, nearest_others
from large_scale_curiosity.runtime.agent import Agent
from large_scale_curiosity.settings.resolve import resolve
from large_scale_curiosity.store.state_files import Frozen

from . import helpers
from .helpers import STEPS, TOY, column, needs
from .reference import DATA

SPACES = Spaces((3,), 1, Actions("discrete", (2,)))
B, T, ROLLOUTS = 3, 70, 3
SMALL = {"width": 16, "feature_size": 8, "envs_per_process": B, "nsteps_per_seg": T}


def rollouts(seed=0, chance_of_end=0.03):
    """Of eight states, so that they recur. A last observation is not the next episode's first."""
    rng = np.random.default_rng(seed)
    states = rng.normal(size=(8, 3)).astype("f4")
    rows = rng.integers(8, size=(B, ROLLOUTS * T + 1, 1))
    starts = rng.random(rows.shape[:2]) < chance_of_end
    starts[:, 0] = True
    starts[0, T] = starts[1, T - 1] = chance_of_end > 0
    last = np.where(starts[:, 1:, None], rng.integers(8, size=rows[:, 1:].shape), rows[:, 1:])
    for t in range(0, ROLLOUTS * T, T):
        ends, zeros = starts[:, t + 1 : t + T + 1], np.zeros((B, T), int)
        places = rows[:, t : t + T + 1], last[:, t : t + T], starts[:, t : t + T + 1]
        yield Batch(states, *places, ends, zeros > 0, zeros, zeros.astype("f4"))


def scored(batches, **flags):
    """The bonus `[B, steps]` of rollouts in turn, and the last memory."""
    agent = Agent(resolve(SMALL | flags, with_env=False), SPACES, 2, with_policy=False)
    memory, found = agent.hooks.initial_memory(B), []
    for batch in batches:
        bonus, memory = agent.score(batch, Frozen(memory).thaw(), agent.rng)
        found.append(bonus)
    return np.concatenate(found, 1), memory


def episodes(batches, env, states):
    """Each is its first state, then the one after each step."""
    found = []
    for batch in batches:
        before, after = states(batch)
        for t in range(T):
            found += [[before[env, t]]] if batch.starts[env, t] else []
            found[-1].append(after[env, t])
    return found


def observations(batch):
    return batch.observations(), batch.next_observations()


def embeddings(batch):
    return batch.extras["episodic embedding"], batch.extras["next episodic embedding"]


def slow_counts(played):
    for first, *later in played:
        visits = Counter([tuple(first)])
        for state in later:
            visits[tuple(state)] += 1
            yield visits[tuple(state)]


def slow_ellipse(played):
    for first, *later in played:
        covariance = 0.1 * np.eye(len(first)) + np.outer(first.astype(float), first)
        for phi in np.array(later, float):
            yield phi @ np.linalg.inv(covariance) @ phi
            covariance += np.outer(phi, phi)


def slow_neighbours(played):
    every = []
    for episode in played:
        for t in range(1, len(episode)):
            squares = ((np.array(episode[:t], float) - episode[t]) ** 2).sum(1)
            every += (nearest := sorted(squares)[:10])
            mean = np.mean(every) or 1
            kernels = [1e-4 / (max(d / mean - 0.008, 0) + 1e-4) for d in nearest]
            yield 1 / (math.sqrt(sum(kernels)) + 0.001)


SLOW = {
    "count": (observations, lambda played: (n**-0.5 for n in slow_counts(played))),
    "first_visit": (observations, lambda played: (n == 1 for n in slow_counts(played))),
    "ellipse": (embeddings, slow_ellipse),
    "neighbours": (embeddings, slow_neighbours),
}


@pytest.mark.parametrize("method", ["prediction", "ama"])
@pytest.mark.parametrize("part", sorted(set(EPISODIC.names()) - {"none"}))
def test_it_multiplies_a_lifelong_bonus_floored_at_0(part, method):
    lifelong, _ = scored(rollouts(), method=method, final_obs=1, init="orthogonal")
    assert lifelong.max() > 0 and (lifelong.min() < 0) == (method == "ama")
    found, _ = scored(batches := list(rollouts()), method=method, episodic=part, init="orthogonal")
    states, slow = SLOW[part]
    wanted = [list(slow(episodes(batches, env, states))) for env in range(B)]
    np.testing.assert_allclose(found, np.maximum(lifelong, 0) * wanted, 1e-5)


@pytest.mark.parametrize(("method", "part"), [("count", "count"), ("e3b", "ellipse")])
def test_methods_that_are_episodic_alone(method, part):
    found, _ = scored(batches := list(rollouts(1)), method=method)
    states, slow = SLOW[part]
    wanted = [list(slow(episodes(batches, env, states))) for env in range(B)]
    np.testing.assert_allclose(found, wanted, 1e-5)
    with pytest.raises(UsageError, match="no lifelong bonus"):
        resolve({"method": method, "episodic": "neighbours"})


def test_the_ellipses_limit_caps_the_bonus_and_not_the_memory():
    free, capped = (scored(rollouts(), method="e3b", ellipse_limit=x)[0] for x in (0, 0.5))
    assert free.max() > 0.5 > free.min()
    np.testing.assert_array_equal(capped, np.minimum(free, 0.5))


def test_plain_ppo_has_nothing_to_multiply():
    with pytest.raises(UsageError, match="no bonus for --episodic count"):
        scored([], method="none", episodic="count")


@pytest.mark.parametrize(
    "flags",
    [
        {"method": "count", "count_memory": 50},
        {"method": "e3b"},
        {"method": "ngu", "neighbours_memory": 50},
        {"method": "re3", "re3_memory": B * T},
    ],
    ids=lambda flags: flags["method"],
)
def test_memory_is_bounded_in_an_episode_that_never_ends(flags):
    batches = list(rollouts(chance_of_end=0))
    sizes = [len(Frozen(scored(batches[:n], **flags)[1])._bytes) for n in (1, ROLLOUTS)]
    assert sizes[1] < sizes[0] + 50


def test_the_ellipse_stays_accurate_over_a_long_episode():
    rng, hooks = np.random.default_rng(0), ellipse.Ellipse(ellipse.Options())
    phi = (rng.normal(size=(50_000, 4)) @ rng.normal(size=(4, 16)) * 30 + 100).astype("f4")
    found, _ = hooks.visit(hooks.begin(None, phi[0]), phi[1:])
    earlier, last = phi[:-1].astype(float), phi[-1].astype(float)
    wanted = last @ np.linalg.solve(0.1 * np.eye(16) + earlier.T @ earlier, last)
    assert found.min() > 0 and found[-1] == pytest.approx(wanted, 1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_nearest_neighbours(seed):
    rng = np.random.default_rng(seed)
    count, k = rng.choice([1, 2, 7, 60, 900, 900]), rng.integers(1, 12)
    points = (rng.normal(size=(count, 5)) + 1000).astype("f4")[rng.integers(count, size=count)]
    n = rng.integers(1, count + 1) if seed % 4 else 1
    squares = ((points[-n:, None].astype(float) - points) ** 2).sum(-1)
    own, others = np.arange(count - n, count)[:, None], np.arange(count)
    for function, allowed in ((nearest_earlier, others < own), (nearest_others, others != own)):
        padded = np.pad(
            np.where(allowed, squares, np.inf), [(0, 0), (0, k)], constant_values=np.inf
        )
        np.testing.assert_allclose(np.sort(function(points, n, k)), np.sort(padded)[:, :k], 1e-9)


def test_neighbours_against_rlax():
    record = json.loads((DATA / "rlax.json").read_text())
    hooks, embedded = neighbours.Neighbours(neighbours.Options()), np.array(record["embeddings"])
    memory = {"sum": 0.0, "count": 0, "states": embedded[:10]}
    np.testing.assert_allclose(hooks.visit(memory, embedded[10:])[0], record["rewards"], 1e-4)


def test_digests_tell_values_apart_and_not_their_types():
    values = [2**40, 2**40 + 1, "1", 1, (1, 2), (2, 1), [(1,), 2], {"a": 1}, {1, 2, 3}, b"\1"]
    assert len({digests.of_value(value).tobytes() for value in values}) == len(values)
    assert (digests.of_value(np.array([1, 2])) == digests.of_value((np.int8(1), 2))).all()
    assert len(set(digests.of_rows(np.array([[0.0], [-0.0], [1e-30]], "f4")))) == 2
    assert len(set(digests.of_sequences(np.array([[1, 2], [2, 1]], np.uint64)))) == 2


def test_counting_an_entry_of_info(tmp_path, capsys):
    """The toy's observations never repeat, but its room does."""
    flags = TOY | {"env": "tests.toys:Rooms", "method": "count", "num_timesteps": STEPS}
    train(logdir=tmp_path / "seen", **flags)
    assert column(tmp_path / "seen", "rew_int_mean") == [1]
    assert "privileged" not in capsys.readouterr().out
    train(logdir=tmp_path / "room", count_by="room", **flags)
    wanted = np.mean(np.array([1, 2, 2, 3, 3, 4, 4, 5]) ** -0.5)
    assert column(tmp_path / "room", "rew_int_mean") == pytest.approx([wanted])
    assert "info['room'], which the policy never sees" in capsys.readouterr().out
    ob, rooms = np.zeros((1, 3, 2)), [["a", "b", "a"]]
    found = load_agent(tmp_path / "room").calculate_loss(ob, ob[:, :1], [[0, 0, 0]], room=rooms)
    np.testing.assert_allclose(found, [[1, 1, 2**-0.5]])
    with pytest.raises(UsageError, match=r"--episodic count reads info\['rom'\]"):
        train(logdir=tmp_path / "typo", count_by="rom", **flags)


def maze(name, seed=0):
    return RecordedEnv(EnvSpec(resolve({"env": f"MiniGrid-{name}-v0"})), 0, seed)


@needs("minigrid")
def test_what_minigrid_hides():
    env, seen = maze("DoorKey-5x5"), set()
    world = env.core.simulator
    for action in np.random.default_rng(0).integers(6, size=200):
        env.step(action)
        truth = (*world.agent_pos, world.agent_dir, world.grid.encode().tobytes())
        seen.add((truth, digests.of_value(env.info("grid")).tobytes()))
        assert env.info("position") == list(world.agent_pos)
    assert len(seen) == len(dict(seen)) == len({digest for _, digest in seen}) > 10


@needs("minigrid")
@pytest.mark.parametrize("seed", range(5))
def test_the_television_changes_one_piece_of_wall(seed):
    plain, noisy = (maze(f"MultiRoom{form}-N7-S4", seed) for form in ("", "NoisyTV"))
    grids = [env.core.simulator.grid.encode() for env in (plain, noisy)]
    assert (grids[0] != grids[1]).any(-1).sum() == 1 and len(plain.core.simulator.rooms) == 7
    views, turns_and_drops = set(), ([0] + [4] * 34) * 4
    for action in turns_and_drops:
        noisy.step(action)
        views.add(noisy.frame.tobytes())
    assert noisy.ended and len(views) > 8 and 0.2 < noisy.episode().summary["tv_share"] < 0.98


def test_it_resumes_exactly_in_mid_episode(tmp_path):
    flags = TOY | {"env": "tests.toys:Rooms", "method": "lbs", "episodic": "neighbours"}
    train(logdir=tmp_path / "whole", num_timesteps=3 * STEPS, **flags)
    train(logdir=tmp_path / "parts", num_timesteps=STEPS, **flags)
    train(flags["env"], resume=tmp_path / "parts", num_timesteps=3 * STEPS)
    helpers.assert_same_run(tmp_path / "whole", tmp_path / "parts")
