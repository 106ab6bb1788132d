"""The worker pool and the probe: what they report, how they resume, and how they fail."""

import copy
import os
import signal
import subprocess
import sys
import threading
import zlib

import gymnasium
import numpy as np
import psutil
import pytest

from large_scale_curiosity import UsageError, make_env, stacks
from large_scale_curiosity.envs import episodes, random_play
from large_scale_curiosity.envs.episodes import RecordedEnv, updated_state
from large_scale_curiosity.envs.make import useful_workers
from large_scale_curiosity.envs.probe import RANDOM_STEPS, Probe
from large_scale_curiosity.envs.summaries import summary_of
from large_scale_curiosity.errors import EnvError
from large_scale_curiosity.interfaces import SAMPLES, SCREEN, VECTOR, InfoEntry, Spaces

from . import toys
from .env_helpers import EMULATORS, FRAMES, needs, probed, running, spec_of, step, trace
from .helpers import ROOT, assert_gone, command, rows


def test_last_frames_kinds_of_end_and_info():
    spec = spec_of("tests.toys:Counter", ("place", "absent", VECTOR), vector_key="place")
    with running(spec, first_number=10) as envs:
        assert envs.spaces.info == {"place": InfoEntry((2,)), VECTOR: InfoEntry((2,))}
        first = envs.seen.frames.copy()
        (episode,) = step(envs, [0, 1, 0])
        assert (episode.env, episode.score, episode.length) == (11, 2.5, 1)
        assert envs.rewards.tolist() == [2.5] * 3
        assert envs.terminated.tolist() == [0, 1, 0] and not envs.truncated.any()
        assert envs.final.frames[1].tolist() == [1, first[1, 1]]
        assert (
            envs.seen.frames[:, 0].tolist() == [1, 0, 1] and envs.seen.frames[1, 1] != first[1, 1]
        )
        assert envs.seen.info["place"].tolist() == [[1, 0], [-1, -2], [1, 0]]
        assert envs.final.info[VECTOR][1].tolist() == [1, 0]
        step(envs)
        assert envs.seen.info["place"].tolist() == [[0, 0], [1, 0], [0, 0]]
        assert [e.summary for e in step(envs, [0, 0, 1])] == [{"steps": 3}] * 2
        assert envs.terminated.tolist() == [0, 0, 1] and envs.truncated.tolist() == [1, 0, 0]
        assert envs.final.frames[[0, 2], 0].tolist() == [3, 3]


def test_the_old_apis_time_limit_is_a_truncation():
    class Limited(toys.OldStyle):
        def step(self, action):
            return *super().step(action)[:2], True, {"TimeLimit.truncated": action == 1}

    env = make_env(Limited)
    env.reset()
    assert [env.step(action)[2:4] for action in (0, 1)] == [(True, False), (False, True)]


def test_the_screen_and_the_sound():
    found = probed(spec_of("Breakout", ("sound", SAMPLES, SCREEN))).spaces.info
    assert found[SCREEN] == InfoEntry((210, 160, 3), "uint8")
    assert (found["sound"].shape, found[SAMPLES].shape) == ((512,), (2048,))
    assert list(probed(spec_of("Breakout", (SAMPLES, SCREEN))).spaces.info) == [SCREEN]
    with pytest.raises(UsageError, match="must be numbers"):
        probed(spec_of("tests.toys:Homemade", ("velocity",)))


def test_neither_workers_nor_lumps_change_a_result():
    spec, seeds = spec_of("CartPole-v1"), range(5)
    with running(spec, seeds, 1) as one, running(spec, seeds, 3, spaces=one.spaces) as three:
        np.testing.assert_equal(trace(one, 40), trace(three, 40))
        for _ in range(20):
            whole = step(one)
            for lump in (slice(0, 2), slice(2, 5)):
                three.start_step(lump, 0)
            parts = three.finish_step(slice(0, 2)) + three.finish_step(slice(2, 5))
            assert [e.env for e in whole] == [e.env for e in parts]
            np.testing.assert_array_equal(one.seen.frames, three.seen.frames)


def check_replay(spec, played, further=40):
    """Another emulator, with another seed, goes on exactly as the saved one does."""

    def play(env, actions):
        found = []
        for action in actions:
            found.append((env.step(action), env.frame, env.info("sound")))
            if env.ended:
                env.begin_episode()
        return found

    saved = RecordedEnv(spec, 0, 1)
    actions = saved.spaces.actions.sample(np.random.default_rng(0), played + further)
    play(saved, actions[:played])
    state = updated_state({}, *saved.report())
    expected = play(saved, actions[played:])
    saved.close()
    del saved
    restored = RecordedEnv(spec, 0, 2)
    assert restored.set_state(state)
    np.testing.assert_equal(play(restored, actions[played:]), expected)
    restored.close()


@pytest.mark.parametrize("emulator", EMULATORS)
@pytest.mark.parametrize("played", [0, 3, 130])
def test_qbert_resumes(emulator, played):
    check_replay(spec_of("Qbert", emulator=emulator, max_episode_steps=50), played)


def test_noise_and_sound_resume():
    noises = dict.fromkeys(("stickyAtari", "sticky_env", "pixelNoise", "randomBoxNoise"), 1)
    check_replay(spec_of("Seaquest", ("sound",), max_episode_steps=60, **noises), 100)


@pytest.mark.slow
@pytest.mark.parametrize("emulator", EMULATORS)
def test_every_game_resumes(emulator):
    for env in FRAMES:
        check_replay(spec_of(env, emulator=emulator, max_episode_steps=150), 380, further=150)


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param({"env_kind": "retro_multi"}, marks=needs("stable_retro")),
        pytest.param(
            {"env_kind": "retro", "env": "Airstriker-Genesis"}, marks=needs("stable_retro")
        ),
        pytest.param({"env_kind": "maze"}, marks=needs("vizdoom")),
        pytest.param({"env": "MiniGrid-DoorKey-5x5-v0"}, marks=needs("minigrid")),
        {"env": "Pendulum-v1"},
        {"env": "tests.toys:OldStyle"},
    ],
    ids=str,
)
def test_other_kinds_resume(flags):
    check_replay(spec_of(**flags, max_episode_steps=100), 260, further=80)


def test_a_state_is_unchanged_by_later_steps_and_restores_any_pool():
    spec = spec_of("tests.toys:Rich", ("sound",), env_args={"length": 2500})
    with running(spec) as saved:
        for steps in (2100, 100, 0, 100):
            trace(saved, steps)
            state = saved.get_state()
        before, frames = copy.deepcopy(state), saved.seen.frames.copy()
        expected = trace(saved, 250)
        assert saved.get_state() != state == before
    with running(spec, (7, 8, 9), 1, spaces=saved.spaces) as restored:
        assert restored.set_state(state) == []
        np.testing.assert_array_equal(restored.seen.frames, frames)
        assert [s["proof"] for s in restored.get_state()] == [s["proof"] for s in state]
        np.testing.assert_equal(trace(restored, 250), expected)


def test_a_state_of_format_1_restores():
    """Its actions are one piece, and its checksum covers entries that were never asked for."""
    rng, toy = np.random.default_rng(4), toys.Rich()
    carry = {"rng": rng.bit_generator.state}
    arrays, score = [toy.reset(seed=int(rng.integers(2**31 - 2)))[0]], 0.0
    for action in (1, 0):
        frame, reward, *_, info = toy.step(action)
        arrays, score = [*arrays, frame, np.ravel(info["velocity"]), info["sound"]], score + reward
    proof = [zlib.crc32(b"".join(array.tobytes() for array in arrays)), score, 2]
    state = {"carry": carry, "played": np.int64([1, 0]).tobytes(), "proof": proof}
    assert RecordedEnv(spec_of("tests.toys:Rich", read_as="format1"), 0, 0).set_state(state)


def test_new_episodes_after_a_restore_differ_and_follow_the_seeds():
    spec, marks = spec_of("tests.toys:Counter"), []
    with running(spec) as saved:
        state = saved.get_state()
        marks.append(saved.seen.frames[:, 1].copy())
        step(saved, 1)
        marks.append(saved.seen.frames[:, 1].copy())
    for seeds in (1, 2, 3), (4, 5, 6), (4, 5, 6):
        with running(spec, seeds, 1, spaces=saved.spaces) as envs:
            envs.set_state(state)
            envs.begin_episodes()
            marks.append(envs.seen.frames[:, 1].copy())
    assert len(np.unique(marks[:4])) == 12 and (marks[3] == marks[4]).all()


def test_an_environment_that_does_not_repeat_is_found_out():
    with running(spec_of("tests.toys:Unrepeatable")) as envs:
        step(envs)
        assert envs.set_state(envs.get_state()) == [0, 1, 2]


def test_an_episode_that_is_too_long_is_neither_kept_nor_replayed(monkeypatch):
    monkeypatch.setattr(episodes, "LONGEST_REPLAY", 5)
    env, state, replayed = RecordedEnv(spec_of("tests.toys:Cue"), 0, 1), {}, []
    for _ in range(6):
        env.step(np.int64(0))
        last, state = state, updated_state(state, *env.report())
    assert state["played"] == []
    assert not env.set_state(state | {"played": last["played"]}, lambda: replayed.append(1))
    assert not replayed and env.set_state(last)


@pytest.mark.parametrize("at_a_time", [1, 100, 10**6])
def test_moments_of_stacks_of_frames(at_a_time, monkeypatch):
    monkeypatch.setattr(random_play, "_NUMBERS_AT_A_TIME", at_a_time)
    rng = np.random.default_rng(0)
    frames, starts = rng.normal(1e6, 1, (99, 3, 2)), rng.random((99, 3)) < 0.2
    starts[0], stack, seen = True, np.zeros((3, 4, 2)), []
    for frame, start in zip(frames, starts, strict=True):
        stack = stacks.push(stack, frame, start)
        seen.extend(stacks.join(stack, 1))
    steps, spaces = zip(frames, starts, strict=True), Spaces((2,), 4, None)
    found = random_play.moments_of(steps, spaces, envs=3)
    np.testing.assert_allclose(found, [np.mean(seen, 0), np.std(seen, 0)], 1e-9)


def test_a_state_that_was_prepared_is_not_given_after_further_steps():
    with running(spec_of("tests.toys:Cue")) as envs:
        for steps in (0, 1):
            step(envs)
            envs.prepare_state()
            trace(envs, steps)
            assert [state["proof"][2] for state in envs.get_state()] == [1 + 2 * steps] * 3


def test_cheap_environments_get_few_workers_unless_that_would_change_their_results():
    assert [useful_workers(envs, 1e-5, 64, 1) for envs in (1, 4, 16, 256)] == [1, 2, 3, 13]
    assert [useful_workers(envs, 1e-5, 2, 2) for envs in (16, 256)] == [1, 2]
    assert useful_workers(128, 4e-4, 16, 2) == 16

    class Global(toys.Cue):
        def observe(self):
            return np.random.random(2)  # noqa: NPY002

    assert np.isfinite(probed(spec_of(toys.Cue)).step_seconds)
    assert useful_workers(1, probed(spec_of(Global)).step_seconds, 64, 1) == 64


def test_observation_statistics():
    with Probe(spec_of("CartPole-v1", frame_stack=3), seed=5, timeout=60) as probe:
        probe.start_random_play()
        mean, deviation = probe.statistics()
    env = make_env("CartPole-v1", seed=5, frame_stack=3)
    seen = [env.reset()[0]]
    for action in np.random.default_rng(5).integers((2,), size=RANDOM_STEPS):
        observation, _, terminated, truncated, _ = env.step(action)
        seen.append(env.reset()[0] if terminated or truncated else observation)
    seen = np.float64(seen)
    assert len(seen) == 10_001
    np.testing.assert_allclose([mean, deviation], [seen.mean(0), seen.std(0)], 1e-9)


@pytest.mark.parametrize("forked", [False, True])
def test_an_environment_can_end_the_simulator_that_it_started(forked):
    with Probe(spec_of("tests.toys:Simulated", env_args={"forked": forked}), 0, 10) as probe:
        probe.start_random_play()  # It closes the first environment.
        assert probe.statistics()[0].sum() == pytest.approx(1)


def test_workers_load_neither_tensorflow_nor_mpi(monkeypatch):
    monkeypatch.setenv("PMI_RANK", "0")
    with running(spec_of("Breakout")) as envs:
        assert len(envs.workers) == 2
        for worker in envs.workers:
            process = psutil.Process(worker.pid)
            libraries = " ".join(region.path for region in process.memory_maps())
            assert "numpy" in libraries and "PMI_RANK" not in process.environ()
            assert "tensorflow" not in libraries and "mpi4py" not in libraries


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", "(?s)Environment 0 failed.*the toy broke"),
        ("hang", "Environment 0 hangs"),
        ("exit", "environment 0 died with status 3"),
        ("shape", r"shape \(1,\)"),
        ("nan", "NaN"),
        ("reward", "reward is inf"),
    ],
)
def test_every_failure_is_an_env_error(fault, message, tmp_path):
    trigger = tmp_path / "trigger"
    spec = spec_of("tests.toys:Faulty", env_args={"fault": fault, "trigger": str(trigger)})
    with running(spec, workers=1, timeout=2) as envs:
        step(envs)
        trigger.touch()
        with pytest.raises(EnvError, match=message):
            step(envs)


@pytest.mark.parametrize("env", ["Breakout", "CartPole-v1"])
def test_workers_leave_stopping_to_their_parent(env):
    with running(spec_of(env), workers=1) as envs:
        for number in (signal.SIGHUP, signal.SIGUSR1, signal.SIGINT, signal.SIGTERM):
            os.killpg(envs.workers[0].pid, number)
            step(envs)
        assert envs.get_state()[0]["proof"][2] == 4


def test_a_worker_stuck_in_c_does_not_outlive_its_parent():
    script = """
import ctypes, time
from tests import env_helpers, toys
class Stuck(toys.Cue):
    def step(self, action):
        ctypes.PyDLL(None).sleep(600)
spaces = env_helpers.probed(env_helpers.spec_of(toys.Cue)).spaces
with env_helpers.running(env_helpers.spec_of(Stuck), workers=1, spaces=spaces) as envs:
    envs.start_step(slice(None), 0)
    print(flush=True)
    time.sleep(600)
"""
    with psutil.Popen([sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        family = parent.children(recursive=True)
        parent.kill()
    assert family
    assert_gone(family)


def test_what_an_environment_prints_goes_to_stderr(capfd):
    probed(spec_of(lambda: print("from Python") or (os.write(1, b"from C") and toys.Cue())))
    out, err = capfd.readouterr()
    assert not out and "from Python" in err and "from C" in err


ONE = toys.Counter()


def the_one():
    return ONE


@pytest.mark.parametrize("env", [ONE, lambda: ONE, lambda: gymnasium.Wrapper(ONE)])
def test_each_environment_gets_its_own_copy_of_an_instance(env):
    with running(spec_of(env), workers=1) as envs:
        assert [[e.length for e in step(envs)] for _ in range(3)] == [[], [], [3, 3, 3]]


def test_an_instance_that_cannot_be_copied_is_refused():
    with pytest.raises(UsageError, match="share one simulator"), running(spec_of(the_one)):
        pass
    lock = threading.Lock()
    with pytest.raises(UsageError, match="cannot go to a worker"):
        probed(spec_of(lambda: lock))


def test_ids_that_this_process_registered_reach_the_workers(monkeypatch):
    class Local(toys.Counter):
        pass

    spec = gymnasium.envs.registration.EnvSpec("Local-v0", Local, max_episode_steps=2)
    with monkeypatch.context() as patch:
        patch.setitem(gymnasium.registry, "Local-v0", spec)
        for env in ("Local-v0", lambda: gymnasium.make("Local-v0")):
            with running(spec_of(env), [1]) as envs:
                assert [len(step(envs)) for _ in range(2)] == [0, 1]
    for flags in ({}, {"env_kind": "gym"}):  # As a later process that reads the run's settings.
        with pytest.raises(UsageError, match="Local"):
            probed(spec_of("Local-v0", **flags))


@needs("minigrid")
def test_minigrids_ids_work_bare_and_in_a_function(capfd):
    script = """
import sys, gymnasium
from large_scale_curiosity.envs.names import runs_code
from tests.env_helpers import probed, spec_of
name = "MiniGrid-Empty-5x5-v0"
assert probed(spec_of(name)).spaces.symbols and "minigrid" not in sys.modules
assert not runs_code("minigrid:" + name) and runs_code("os:" + name)
import minigrid
assert probed(spec_of(lambda: gymnasium.make(name))).spaces.frame == (7 * 7 * 20 + 4,)
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
    assert "Overriding" not in capfd.readouterr().err


@pytest.mark.slow
@needs("minigrid")
def test_files_may_name_minigrids_ids(tmp_path):
    settings, run = tmp_path / "settings.yaml", tmp_path / "run"
    settings.write_text("defaults: {env: MiniGrid-Empty-5x5-v0, method: none, envs_per_process: 2}")
    command("train", "--config", settings, "--logdir", run, "--num_timesteps", 1)
    command("train", "--resume", run, "--num_timesteps", int(rows(run)[0]["timesteps"]) + 1)
    command("evaluate", run, "--episodes", 1)
    assert len(rows(run)) == 2


def test_a_summary_has_only_plain_values():
    given = {"set": {1, "a", (np.int64(2), None), np.float32("nan")}, "far": np.array([np.inf])}
    assert summary_of({"summary": given}) == {"set": {1, "a", (2, "None"), "nan"}, "far": np.inf}
    with pytest.raises(TypeError, match="neither a number nor a set"):
        summary_of({"summary": {"name": "text"}})
