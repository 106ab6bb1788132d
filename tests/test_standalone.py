"""A bonus on its own: the numbers of training, its arguments, and its files."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from large_scale_curiosity import UsageError, load_agent, load_bonus, make_bonus, make_env, train
from large_scale_curiosity.graph.rewards import METHODS
from large_scale_curiosity.runtime.learner import Learner

from . import reference as ref
from .helpers import STEPS, TOY, needs
from .test_loading import write_fork

BOX, TWO = spaces.Box(-9, 9, (3,)), spaces.Discrete(2)
B, T = 3, 8
SMALL = {"width": 16, "feature_size": 8}


def steps(seed=0, shape=(B, T)):
    """obs, actions, next_obs and dones, among five states."""
    rng = np.random.default_rng(seed)
    states = np.random.default_rng(99).normal(size=(5, 3))
    seen = states[rng.integers(5, size=(shape[0], shape[1] + 1))]
    dones = rng.random(shape) < 0.2
    last = np.where(dones[..., None], states[rng.integers(5, size=shape)], seen[:, 1:])
    return [seen[:, :-1], rng.integers(2, size=shape), last, dones]


def check_against_training(tmp_path, monkeypatch, flags):
    """Two rollouts of a run, and the same through a bonus that was loaded before them."""
    train(logdir=tmp_path, num_timesteps=STEPS, **flags)
    bonus, seen, score, learn = load_bonus(tmp_path), [], Learner.score, Learner.train

    def scored(self, batch, *others):
        found = score(self, batch, *others)
        keys = dict(zip(bonus.info_keys, bonus.reads, strict=True))
        arrays = batch.observations(), batch.actions, batch.next_observations(), batch.ends
        infos = {
            "infos": {key: batch.next_info(name) for key, name in keys.items()},
            "obs_infos": {key: batch.info(name) for key, name in keys.items()},
        }
        seen.append([[array.copy() for array in arrays], infos, found[0]])
        return found

    def trained(self, *arguments):
        seen[-1].append(learn(self, *arguments))
        return seen[-1][-1]

    with monkeypatch.context() as patch:
        patch.setattr(Learner, "score", scored)
        patch.setattr(Learner, "train", trained)
        train(flags["env"], resume=tmp_path, new_episodes=True, num_timesteps=3 * STEPS)
    assert len(seen) == 2 and seen[0][0][3].any()
    for arrays, infos, wanted, log in seen:
        np.testing.assert_allclose(bonus.reward(*arrays, **infos), wanted, 1e-4, 1e-6)
        losses = bonus.update(*arrays, **infos)
        assert losses == pytest.approx({name: log[f"opt_{name}_mean"] for name in losses}, 1e-4)
        assert bool(losses) == (flags["method"] not in ("count", "re3"))


@pytest.mark.usefixtures("brief_statistics", "plug_ins")
@pytest.mark.parametrize(
    "method",
    [
        pytest.param(name, marks=() if name == "ngu" else pytest.mark.slow)
        for name in [*METHODS.names(), "feature_change"]
        if name != "none"
    ],
)
def test_it_gives_the_numbers_of_training(method, tmp_path, monkeypatch):
    flags = TOY | {"method": method, "max_episode_steps": 4, "workers": 1, "nepochs": 2}
    check_against_training(tmp_path, monkeypatch, flags)


@pytest.mark.slow
@pytest.mark.usefixtures("brief_statistics")
def test_it_gives_the_numbers_of_training_on_atari(tmp_path, monkeypatch):
    flags = {"env": "Breakout", "envs_per_process": 2, "nsteps_per_seg": 16, "nminibatches": 2}
    flags |= SMALL | {"method": "rnd", "warm_up_steps": 16, "max_episode_steps": 9, "final_obs": 1}
    check_against_training(tmp_path, monkeypatch, flags)


@pytest.mark.parametrize("method", ["e3b", "ngu", "ride"])
def test_steps_one_at_a_time_earn_what_they_do_together(method, tmp_path):
    whole = make_bonus(method, BOX, TWO, B, **SMALL)
    whole.update(*steps())
    whole.save(tmp_path / "bonus")
    single, later = load_bonus(tmp_path / "bonus"), steps(1)
    found = [single.reward(*(array[:, t] for array in later)) for t in range(T)]
    np.testing.assert_allclose(np.transpose(found), whole.reward(*later), 1e-3)


def test_a_count_follows_episodes_from_call_to_call():
    bonus = make_bonus("count", spaces.Discrete(3, start=5), TWO, 1)

    def visits(obs, next_obs, done=False):
        return round(float(bonus.reward([obs], [0], [next_obs], [done])[0]) ** -2)

    assert [visits(5, 6), visits(6, 5), visits(5, 6, True), visits(6, 6)] == [1, 2, 2, 2]
    bonus.reset([])
    assert visits(6, 6) == 3
    bonus.reset()
    assert visits(5, 6) == 1


def test_reward_trains_nothing_and_update_lowers_it():
    bonus, data = make_bonus("rnd", BOX, TWO, B, lr=1e-2, **SMALL), steps()
    first = bonus.reward(*data)
    np.testing.assert_allclose(bonus.reward(*data), first, 1e-5)
    samples = [array.reshape(B * T, *array.shape[2:]) for array in data]
    losses = [bonus.update(*(array[:n] for array in samples))["auxloss"] for n in (1, *[24] * 20)]
    assert losses[-1] < 0.1 * losses[1] and bonus.reward(*data).mean() < 0.1 * first.mean()


def test_the_first_steps_start_the_statistics():
    def rewards(scale):
        obs, actions, next_obs, dones = steps()
        bonus = make_bonus("prediction", BOX, TWO, B, **SMALL)
        return bonus.reward(scale * (obs + 3), actions, scale * (next_obs + 3), dones)

    np.testing.assert_allclose(rewards(1e4), rewards(1), 1e-3)


def test_scaling_is_the_papers():
    raw, scaled = (
        make_bonus("count", BOX, TWO, B).reward(*steps(), scaled=scaled) for scaled in (False, True)
    )
    sums = [[sum(0.99 ** (t - k) * row[k] for k in range(t + 1)) for t in range(T)] for row in raw]
    np.testing.assert_allclose(scaled, raw / np.std(sums), 1e-4)


@pytest.mark.parametrize("method", ["lbs", "patience"])
def test_a_saved_bonus_goes_on_exactly(method, tmp_path):
    actions = spaces.Box(-1, 1, (1,))
    bonus = make_bonus(method, BOX, actions, B, episodic="neighbours", **SMALL)

    def live(each, seed):
        data = steps(seed)
        data[1] = data[1][..., None] - 0.5
        return each.reward(*data, scaled=True), each.update(*data)

    live(bonus, 0)
    for _ in range(2):
        bonus.save(tmp_path / "new folder/b")
    loaded = load_bonus(tmp_path / "new folder/b")
    for seed in (1, 2):
        np.testing.assert_equal(live(loaded, seed), live(bonus, seed))
    assert load_bonus(tmp_path / "new folder/b", 1).num_envs == 1


def test_files_that_are_not_a_bonus(tmp_path):
    bonus, file = make_bonus("count", BOX, TWO), tmp_path / "notes.txt"
    file.write_text("mine")
    for path in (file, tmp_path):
        with pytest.raises(UsageError, match="will not write over"):
            bonus.save(path)
    bonus.save(file := tmp_path / "bonus")
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(UsageError, match="is damaged"):
        load_bonus(file)


def test_a_forks_checkpoint_scores_as_its_agent_does(tmp_path):
    write_fork(tmp_path / "model.ckpt", ref.record("graph/none")["variables"])
    env = make_env("Breakout")
    ob = np.array([[env.reset()[0], *(env.step(1)[0] for _ in range(3))]])
    wanted = load_agent(tmp_path).calculate_loss(ob[:, :3], ob[:, 3:], [[1, 1, 1]])
    bonus, data = load_bonus(tmp_path, num_envs=1), (ob[:, :3], [[1] * 3], ob[:, 1:], [[0] * 3])
    np.testing.assert_allclose(bonus.reward(*data), wanted, 1e-5)
    assert bonus.update(*data)["dyn_loss"] > 0


@needs("minigrid")
def test_it_takes_minigrids_own_observations(tmp_path):
    env = gymnasium.make("minigrid:MiniGrid-Empty-5x5-v0")
    seen = [env.reset(seed=0)[0], *(env.step(0)[0] for _ in range(4))]  # A full turn.
    flags = {"envs_per_process": 1, "method": "count", "num_timesteps": 1}
    folder = train("MiniGrid-Empty-5x5-v0", logdir=tmp_path, **flags).folder
    made = make_bonus("count", env.observation_space, env.action_space, env=env)
    made.save(tmp_path / "made")
    for bonus in (made, load_bonus(tmp_path / "made"), load_bonus(folder)):
        found = bonus.reward([seen[:4]], [[0] * 4], [seen[1:]], [[False] * 4])
        np.testing.assert_allclose(found, [[1, 1, 1, 2**-0.5]])
        assert bonus.agent.model.spaces.symbols


@pytest.mark.parametrize(
    "infos",
    [[[{"room": "a"}, {"room": "b"}, {"room": "b"}]], {"room": np.array([["a", "b", "b"]])}],
)
def test_infos(infos):
    bonus, data = make_bonus("count", BOX, TWO, count_by="room"), steps(shape=(1, 3))
    data[2][0, :2], data[3][:] = data[0][0, 1:], False
    for missing in (None, [[{}] * 3]):
        with pytest.raises(UsageError, match="infos: it lacks 'room'"):
            bonus.reward(*data, infos=missing)
    np.testing.assert_allclose(bonus.reward(*data, infos=infos) ** -2, [[1, 1, 2]], 1e-6)


@pytest.fixture(scope="module")
def counter():
    return make_bonus("count", BOX, TWO, B)


@pytest.mark.parametrize(
    ("place", "spoil", "message"),
    [
        (0, lambda x: x[..., :2], r"^obs: .*\(3, 8, 2\)"),
        (0, lambda x: x[0, 0], r"^obs: its shape is \[3\], not \[B, 3\]"),
        (0, lambda x: x * np.nan, "^obs: .*NaN"),
        (1, lambda x: x + 1, r"^actions: it has values outside Discrete\(2\)"),
        (1, lambda x: x / 2, "^actions: it has values outside"),
        (1, lambda x: x.T, r"^actions: its shape is \[8, 3\]"),
        (2, lambda x: x[:2], "^next_obs: "),
        (2, lambda x: x + 1, r"^next_obs\[\d, 0\] is not obs"),
        (3, lambda x: x * np.nan, "^dones: it has NaN"),
        (3, lambda x: None, "^dones: "),
    ],
)
def test_a_bad_argument_is_named(counter, place, spoil, message):
    data = steps()
    data[place] = spoil(data[place])
    for call in (counter.reward, counter.update):
        with pytest.raises(UsageError, match=message):
            call(*data)


def test_what_a_method_cannot_do_is_refused(counter):
    single = [array[:, 0] for array in steps()]
    with pytest.raises(UsageError, match="obs has 2 environments, but the bonus follows 3"):
        counter.reward(*(array[:2] for array in single))
    with pytest.raises(UsageError, match="cannot score one alone"):
        make_bonus("multistep", BOX, TWO, B, **SMALL).reward(*single)
    with pytest.raises(UsageError, match="trains on steps in order"):
        make_bonus("lbs", BOX, TWO, 1, **SMALL).update(*single)
    with pytest.raises(UsageError, match="none has no bonus"):
        make_bonus("none", BOX, TWO)
    with pytest.raises(UsageError, match="clip_range is no option of this bonus"):
        make_bonus("rnd", BOX, TWO, clip_range=0.2)
