"""Gymnasium's vector environments and EnvPool's."""

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from large_scale_curiosity import UsageError, make_env, train
from large_scale_curiosity.cli import main
from large_scale_curiosity.envs.names import runs_code, same_env
from large_scale_curiosity.envs.probe import Probe
from large_scale_curiosity.errors import EnvError
from large_scale_curiosity.interfaces import SCREEN

from . import toys
from .env_helpers import needs, probed, running, spec_of, step, trace
from .helpers import rows

SMALL = {"method": "none", "nsteps_per_seg": 32, "nminibatches": 1}


def counters(mode=AutoresetMode.NEXT_STEP, kind=SyncVectorEnv, size=3):
    return kind([toys.Counter] * size, autoreset_mode=mode)


class Deaf(gymnasium.vector.VectorWrapper):
    """Resets all its members whatever the mask, as many a batch does."""

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)


def check_counters(envs):
    """`Counter` shows its step and a number that it draws for each episode."""
    first = envs.seen.frames.copy()
    (episode,) = step(envs, [0, 1, 0])
    assert (episode.env, episode.score, episode.length) == (11, 2.5, 1)
    assert envs.terminated.tolist() == [0, 1, 0] and not envs.truncated.any()
    assert envs.final.frames[1].tolist() == [1, first[1, 1]]
    assert envs.seen.frames[:, 0].tolist() == [1, 0, 1]
    assert (envs.seen.frames[:, 1] == first[:, 1]).tolist() == [1, 0, 1]
    assert envs.seen.info["place"].tolist() == [[1, 0], [-1, -2], [1, 0]]
    assert envs.final.info["place"][1].tolist() == [1, 0]
    assert step(envs) == [] and envs.rewards.tolist() == [2.5] * 3  # No step goes on a reset.
    assert envs.seen.info["place"].tolist() == [[0, 0], [1, 0], [0, 0]]
    ended = [(e.env, e.score, e.length, e.summary) for e in step(envs, [0, 0, 1])]
    assert ended == [(10, 7.5, 3, {"steps": 3}), (12, 7.5, 3, {"steps": 3})]
    assert envs.terminated.tolist() == [0, 0, 1] and envs.truncated.tolist() == [1, 0, 0]
    assert envs.final.frames[[0, 2], 0].tolist() == [3, 3]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
def test_episodes_end_alike_in_every_autoreset_mode(kind, mode):
    given = counters(mode, kind)
    with running(spec_of(given, ("place",)), first_number=10) as envs:
        assert envs.spaces.batch == 3 and envs.get_state() is None
        check_counters(envs)
        assert envs.set_state(None) == [0, 1, 2]
        envs.begin_episodes()
        assert not envs.seen.frames[:, 0].any()
    given.close()


def test_a_batch_that_ignores_the_mask_is_right_too_and_says_that_it_is_slow():
    spec = spec_of(lambda: Deaf(counters()), ("place",))
    probe = probed(spec)
    assert "3 times as fast" in probe.about["batch"]
    with running(spec, first_number=10, spaces=probe.spaces) as envs:
        check_counters(envs)


@pytest.mark.parametrize(
    ("wrapper", "can"),
    [("RecordEpisodeStatistics", True), ("NormalizeReward", True), ("NormalizeObservation", False)],
)
def test_whether_gymnasiums_wrappers_let_a_member_be_reset(wrapper, can):
    spec = spec_of(lambda: getattr(gymnasium.wrappers.vector, wrapper)(counters()))
    core = spec.make(0)[1]
    assert core.batch.can_restart(spec.spaces_of(core).actions) == can


def test_batches_that_we_cannot_follow_are_refused():
    class Forgetful(gymnasium.vector.VectorWrapper):
        def step(self, actions):
            return *super().step(actions)[:4], {}

    class Foreign(toys.Cue):  # As Stable-Baselines3's.
        num_envs, step_wait = 2, None

    env = make_env(lambda: Forgetful(counters(AutoresetMode.SAME_STEP)))
    env.reset()
    with pytest.raises(UsageError, match="no `final_obs`"):
        env.step(1)
    with pytest.raises(UsageError, match="one of its environments"):
        make_env(Foreign)


def test_copies_of_a_batch_cover_any_number_whatever_the_workers_and_lumps():
    spec, seeds = spec_of(lambda: counters(size=2)), range(0, 50, 10)
    with running(spec, seeds, 1) as one, running(spec, seeds, 2, spaces=one.spaces) as two:
        assert len(np.unique(one.seen.frames[:, 1])) == 5
        np.testing.assert_equal(trace(one, 10), trace(two, 10))
        lumps = slice(0, 3), slice(3, 5)
        for lump in lumps:
            two.start_step(lump, 0)
        for _ in range(5):
            whole, parts = step(one), []
            for lump in lumps:  # As a rollout does, which starts one before the next finishes.
                parts += two.finish_step(lump)
                np.testing.assert_array_equal(one.seen.frames[lump], two.seen.frames[lump])
                two.start_step(lump, 0)
            assert [e.env for e in whole] == [e.env for e in parts]


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_our_step_limit_applies(mode):
    with running(spec_of(lambda: counters(mode), max_episode_steps=1)) as envs:
        step(envs, [1, 0, 0])
        assert [(e.env, e.length) for e in step(envs, [0, 0, 1])] == [(1, 2), (2, 2)]
        assert envs.truncated.tolist() == [0, 1, 0] and envs.terminated.tolist() == [0, 0, 1]
        assert envs.final.frames[1:, 0].tolist() == [2, 2]
        assert envs.seen.frames[:, 0].tolist() == [1, 0, 0]


def check_cartpoles(envs):
    """Each step follows from the last, and an episode ends beyond a limit and begins at rest."""
    ends = 0
    for actions in np.random.default_rng(0).integers(2, size=(100, envs.size)):
        before = envs.seen.frames.copy()
        ends += len(step(envs, actions))
        after = np.where(envs.terminated[:, None], envs.final.frames, envs.seen.frames)
        np.testing.assert_allclose(after[:, 2], before[:, 2] + 0.02 * before[:, 3], atol=1e-6)
        assert (np.sign(after[:, 1] - before[:, 1]) == 2 * actions - 1).all()
        assert ((np.abs(after[:, 2]) > np.radians(12)) == envs.terminated).all()
        assert (np.abs(envs.seen.frames[envs.terminated]) <= 0.05).all() and envs.rewards.all()
    assert ends > envs.size


def test_gymnasiums_own_batch_of_cartpoles():
    moments = []
    for spec in spec_of("CartPole-v1"), spec_of(gymnasium.make_vec("CartPole-v1", 20)):
        with Probe(spec, 0, 60) as probe:
            probe.start_random_play()
            moments.append(probe.statistics())
    np.testing.assert_allclose(*moments, 0.1, 0.05)
    assert probe.spaces.batch == 20
    with running(spec, spaces=probe.spaces) as envs:
        check_cartpoles(envs)


@pytest.mark.slow
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_ale_pys_batch(mode):
    def make():
        return gymnasium.make_vec("ale_py:ALE/Breakout-v5", 2, autoreset_mode=mode)

    with running(spec_of(make), [1, 2]) as envs:
        assert (envs.spaces.observation, envs.spaces.batch) == ((84, 84, 4), 2)
        while not (ended := step(envs, 1)):
            before = envs.seen.frames.copy()
        row = ended[0].env
        np.testing.assert_array_equal(envs.final.frames[row, ..., :-1], before[row, ..., 1:])
        assert (envs.seen.frames[row, ..., :-1] != before[row, ..., 1:]).any()


@needs("minigrid")
def test_a_batch_of_minigrids_is_read_as_one_is():
    name = "MiniGrid-Empty-5x5-v0"
    batch = make_env(lambda: gymnasium.make_vec(f"minigrid:{name}", 2))
    np.testing.assert_array_equal(batch.reset()[0], make_env(name).reset()[0], strict=True)


@pytest.mark.parametrize(
    ("fault", "message"),
    [("raise", "the toy broke"), ("hang", "hangs"), ("exit", "died"), ("reward", "rewards are")],
)
def test_a_batchs_failure_is_an_env_error(fault, message, tmp_path):
    trigger = tmp_path / "trigger"
    spec = spec_of(lambda: SyncVectorEnv([lambda: toys.Faulty(fault, trigger)] * 3))
    with running(spec, timeout=2) as envs:
        trigger.touch()
        with pytest.raises(EnvError, match=message):
            step(envs)


def test_a_run_takes_its_size_from_the_batch_and_resumes_with_new_episodes(tmp_path, capfd):
    env = gymnasium.make_vec("Pendulum-v1", 3, max_episode_steps=20)
    train(env, logdir=tmp_path, num_timesteps=96, eval_every=96, eval_episodes=4, **SMALL)
    train(env, resume=tmp_path, num_timesteps=192)
    logged = [(row["timesteps"], float(row["eplen"])) for row in rows(tmp_path)]
    assert logged == [("96", 20), ("192", 20)] and float(rows(tmp_path)[1]["eval_eplen"]) == 20
    assert "3 of 3 environments cannot be brought back" in "".join(capfd.readouterr())


def test_envpools_ids_choose_no_import_and_are_not_gymnasiums():
    assert not runs_code("envpool:CartPole-v1")
    assert not same_env("envpool:CartPole-v1", "CartPole-v1")


@pytest.mark.slow
@needs("envpool")
class TestEnvPool:
    def test_episodes_end_rightly_and_follow_our_seeds_however_it_is_given(self):
        import envpool

        given = envpool.make_gymnasium("CartPole-v1", num_envs=2, batch_size=1, seed=9)
        starts = []
        for env, seeds in (("envpool:CartPole-v1", (1, 2, 3)), (given, (3, 2, 1))):
            with running(spec_of(env), seeds) as envs:
                starts.append(envs.seen.frames.copy())
                check_cartpoles(envs)
        np.testing.assert_array_equal(starts[0], starts[1][::-1])
        assert len(np.unique(starts[0])) == 12

    @needs("minigrid")
    def test_minigrid_is_read_as_in_python_and_has_both_time_limits(self):
        name = "MiniGrid-Empty-5x5-v0"
        spec, twin = spec_of(f"envpool:{name}", (SCREEN,), max_episode_steps=150), make_env(name)
        with running(spec, [1]) as envs:
            twin.reset()
            for action in [2, 2, 1, 2, 2] + [0] * 100:
                step(envs, action)
                last, reward, terminated, truncated, _ = twin.step(action)
                assert (envs.terminated, envs.truncated) == (terminated, truncated)
                assert envs.rewards[0] == pytest.approx(reward)
                if terminated or truncated:
                    np.testing.assert_array_equal(envs.final.frames[0], last)
                    last = twin.reset()[0]
                np.testing.assert_array_equal(envs.seen.frames[0], last)
            assert truncated and envs.seen.info[SCREEN].any()
        with running(spec_of(f"envpool:{name}", max_episode_steps=1), [1]) as envs:
            assert [len(step(envs)) for _ in range(4)] == [0, 1, 0, 1]
            np.testing.assert_array_equal(envs.seen.frames[0], last)

    def test_procgens_last_frame_is_of_the_level_that_ended(self):
        with running(spec_of("envpool:BigfishEasy-v0"), [1]) as envs:
            assert envs.spaces.frame == (84, 84, 3)
            rng, ended = np.random.default_rng(0), []
            while not ended:
                before, ended = envs.seen.frames.copy(), step(envs, rng.integers(15))
            assert (envs.final.frames != before).mean() < 0.2 < (envs.seen.frames != before).mean()

    @pytest.mark.parametrize(
        ("name", "flags", "message"),
        [
            ("CartPole-v11", {}, "Did you mean CartPole-v1"),
            ("CartPole-v1", {"env_args": {"num_envs": 2}}, "--envs_per_process"),
            ("CartPole-v1", {"env_args": {"colour": 2}}, "colour"),
            ("TicTacToe-v1", {}, "several players"),
        ],
    )
    def test_refusals(self, name, flags, message):
        with pytest.raises(UsageError, match=message):
            make_env(f"envpool:{name}", **flags)

    def test_wrappers_are_refused(self):
        import envpool

        env = gymnasium.vector.VectorWrapper(envpool.make_gymnasium("CartPole-v1"))
        with pytest.raises(UsageError, match="without them"):
            probed(spec_of(env))

    def test_the_commands(self, tmp_path):
        run, film = tmp_path / "run", tmp_path / "film.mp4"
        train("envpool:Pendulum-v1", logdir=run, envs_per_process=2, num_timesteps=64, **SMALL)
        assert main(["train", "--resume", str(run), "--num_timesteps", "128"]) == 0
        assert main(["evaluate", str(run), "--episodes", "3"]) == 0
        assert main(["video", str(run), "--steps", "5", "--out", str(film)]) == 0
        assert len(rows(run)) == 2 and film.stat().st_size
