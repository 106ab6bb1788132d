"""No stop loses a finished update, and a failure that would recur can be passed."""

import fcntl
import os
import pty
import shutil
import signal
import termios
import threading
from collections import Counter

import pytest

from large_scale_curiosity import RunError, UsageError, load_agent, train
from large_scale_curiosity.graph.rewards import Hooks
from large_scale_curiosity.runtime import loop
from large_scale_curiosity.runtime.agent import Agent
from large_scale_curiosity.runtime.trainer import Trainer
from large_scale_curiosity.store import checkpoints as store
from large_scale_curiosity.store import weights

from . import helpers
from .helpers import ATARI, MPICH, STEPS, TOY, checkpoints, needs_mpich, rows
from .stopping import (
    FRAGILE,
    OPEN_MPI,
    SIGNALS,
    SMALL,
    needs_open_mpi,
    running,
    saved,
    stop,
    wait_for_an_update,
)

QUICK = TOY | SMALL
ENV = TOY["env"]
MPIS = [
    pytest.param(MPICH, id="MPICH", marks=needs_mpich),
    pytest.param(OPEN_MPI, id="Open MPI", marks=needs_open_mpi),
]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """Six updates. Do not write to it."""
    return train(logdir=tmp_path_factory.mktemp("whole"), num_timesteps=6 * STEPS, **QUICK).folder


def before_call(patch, owner, name, count, interruption):
    """Has `interruption` come just before the function's call of this number."""
    function, calls = getattr(owner, name), []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == count:
            interruption()
        return function(*arguments)

    patch.setattr(owner, name, interrupted)


def signal_and_stay_busy(number, folder, update):
    """As in a long run of the graph, the main thread takes no notice until the save is done."""

    def interruption():
        assert saved(folder) < update
        os.kill(os.getpid(), number)
        helpers.wait_until(lambda: saved(folder) == update, timeout=30)

    return interruption


@pytest.mark.slow
def test_each_signal_saves_at_once(unbroken, tmp_path):
    flags = QUICK | {"logdir": tmp_path, "num_timesteps": 6 * STEPS}
    for update, name in enumerate(SIGNALS, 1):
        number = signal.Signals[name]
        ending = KeyboardInterrupt if name == "SIGINT" else SystemExit
        with pytest.MonkeyPatch.context() as patch, pytest.raises(ending) as raised:
            # Within the second update, whose first step has already changed the weights.
            before_call(patch, Agent, "step", 6, signal_and_stay_busy(number, tmp_path, update))
            train(**flags)
        assert name == "SIGINT" or raised.value.code == 128 + number
        assert len(rows(tmp_path)) == update
        flags = {"env": ENV, "resume": tmp_path}
    train(**flags)
    helpers.assert_same_run(unbroken, tmp_path)


def test_a_scripts_own_handlers_are_kept(tmp_path, monkeypatch):
    heard, threads = [], threading.active_count()
    before = signal.signal(signal.SIGUSR1, lambda *_: heard.append(None))
    before_call(monkeypatch, Trainer, "update", 2, lambda: signal.raise_signal(signal.SIGUSR1))
    try:
        train(logdir=tmp_path, num_timesteps=3 * STEPS, **QUICK).agent.close()
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert heard and saved(tmp_path) == 3 and threading.active_count() <= threads
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_second_ctrl_c_does_not_spoil_the_save(tmp_path, monkeypatch):
    def twice():
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        pytest.fail("It went on.")

    before_call(monkeypatch, Trainer, "update", 3, twice)
    with pytest.raises(KeyboardInterrupt):
        train(logdir=tmp_path, **QUICK)
    assert saved(tmp_path) == 2


@pytest.mark.slow
@pytest.mark.usefixtures("brief_statistics")
def test_stops_in_a_vaes_update_an_evaluation_and_a_video(tmp_path):
    reports = {"eval_every": 2 * STEPS, "eval_episodes": 2, "video_every": 3 * STEPS}
    flags = ATARI | SMALL | reports | {"feat_learning": "vaesph", "num_timesteps": 4 * STEPS}
    whole, folder = train(logdir=tmp_path / "whole", **flags).folder, tmp_path / "stopped"
    flags["logdir"] = folder
    # Each with the update that it keeps, and the rows that are written by then.
    moments = [(Agent, "step", 4, 1, 1), (loop, "play_episodes", 1, 2, 1), (loop, "film", 1, 3, 3)]
    for owner, name, count, update, logged in moments:
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
            interruption = signal_and_stay_busy(signal.SIGTERM, folder, update)
            before_call(patch, owner, name, count, interruption)
            train(**flags)
        assert (saved(folder), len(rows(folder))) == (update, logged)
        assert not list(folder.glob("videos/*"))
        flags = {"resume": folder}
    train(**flags)
    helpers.assert_same_run(whole, folder)
    (video,) = (whole / "videos").iterdir()
    assert (folder / "videos" / video.name).read_bytes() == video.read_bytes()


@pytest.mark.slow
def test_a_stop_in_the_last_evaluation_still_owes_its_row(tmp_path):
    flags = QUICK | {"num_timesteps": 2 * STEPS, "eval_every": 2 * STEPS, "eval_episodes": 2}
    folder = tmp_path / "stopped"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        before_call(patch, loop, "play_episodes", 1, lambda: signal.raise_signal(signal.SIGTERM))
        train(logdir=folder, **flags)
    assert (saved(folder), len(rows(folder))) == (2, 1)
    train(ENV, resume=folder)
    helpers.assert_same_run(train(logdir=tmp_path / "whole", **flags).folder, folder)


@pytest.mark.slow
@pytest.mark.parametrize("launcher", MPIS)
def test_a_launcher_under_its_defaults_saves_on_each_signal(launcher, tmp_path):
    folder = tmp_path / "run"
    for name in SIGNALS:
        with running(folder, FRAGILE, launcher) as process:
            wait_for_an_update(process, folder)
            logged = len(rows(folder))
            output = stop(process, folder, name)
        assert saved(folder) >= logged and "Traceback" not in output, name


@pytest.mark.slow
@pytest.mark.parametrize("launcher", [pytest.param([], id="alone"), *MPIS])
def test_a_closed_terminal_saves(launcher, tmp_path):
    folder, (ours, theirs) = tmp_path / "run", pty.openpty()
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    terminal["preexec_fn"] = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    with running(folder, FRAGILE, launcher, **terminal) as process:
        os.close(theirs)
        wait_for_an_update(process, folder)
        family, logged = process.children(recursive=True), len(rows(folder))
        os.close(ours)
        status = process.wait(60)
        helpers.assert_gone(family)
    assert saved(folder) >= logged and (launcher or status == 128 + signal.SIGHUP)


@pytest.mark.slow
@pytest.mark.parametrize("launcher", [pytest.param([], id="alone"), MPIS[0]])
def test_nohup_keeps_a_run_alive(launcher, tmp_path):
    folder = tmp_path / "run"
    with running(folder, FRAGILE, ["nohup", *launcher]) as process:
        wait_for_an_update(process, folder)
        process.send_signal(signal.SIGHUP)
        logged = len(rows(folder))
        helpers.wait_until(lambda: len(rows(folder)) > logged + 10, process)
        assert "Stopped and saved" in stop(process, folder, "SIGTERM")


@pytest.mark.slow
def test_a_simulator_that_the_signal_ended_is_no_failure(tmp_path):
    folder = tmp_path / "run"
    with running(folder, FRAGILE) as process:
        wait_for_an_update(process, folder)
        assert "Stopped and saved" in stop(process, folder, "scheduler")
    assert process.returncode == 128 + signal.SIGTERM and saved(folder) >= len(rows(folder))


def cursed(fault, folder, **where):
    arguments = {"fault": fault, "curse": str(folder / "curse")} | where
    return QUICK | {"env": "tests.fragile_toys:Cursed", "env_args": arguments}


@pytest.mark.parametrize(("fault", "message"), [("nan", "NaN"), ("overflow", "diverged")])
@pytest.mark.slow
def test_a_failure_that_recurs_is_passed_as_its_message_says(fault, message, tmp_path):
    flags = cursed(fault, tmp_path, episode=3, among=4) | {"num_timesteps": 6 * STEPS}
    again, failures = {"env": flags["env"], "resume": tmp_path}, []
    for options in (flags | {"logdir": tmp_path}, again):
        with pytest.raises(RunError, match=f"(?s){message}.* is saved.*--new_episodes") as failure:
            train(**options)
        failures.append((str(failure.value), saved(tmp_path), helpers.timeless(tmp_path)))
    assert failures[0] == failures[1] and saved(tmp_path) == len(rows(tmp_path)) > 0
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        before_call(patch, Trainer, "update", 1, lambda: signal.raise_signal(signal.SIGTERM))
        train(**again, new_episodes=True)
    train(**again)  # It remembers, though it was stopped before it could save.
    assert helpers.timeless(tmp_path)[: failures[0][1]] == failures[0][2] and saved(tmp_path) == 6


@pytest.mark.slow
def test_a_failure_in_the_first_random_play_is_passed_too(tmp_path):
    flags = cursed("nan", tmp_path, episode=100, among=1)
    with pytest.raises(RunError, match=r"No update was finished.*--new_episodes"):
        train(logdir=tmp_path, num_timesteps=STEPS, **flags)
    train(flags["env"], resume=tmp_path, new_episodes=True)
    assert saved(tmp_path) == 1


def test_a_hooks_oserror_is_its_own_and_loses_nothing(tmp_path, monkeypatch):
    before_call(monkeypatch, Hooks, "after_update", 3, (tmp_path / "missing").read_text)
    with pytest.raises(FileNotFoundError):
        train(logdir=tmp_path, **QUICK)
    assert saved(tmp_path) == 2


def test_a_methods_state_comes_back_with_its_types(tmp_path, monkeypatch):
    state, found = {"counts": {123: 4, (1, b"2"): Counter([0.5])}}, []
    monkeypatch.setattr(Hooks, "get_state", lambda self: state)
    monkeypatch.setattr(Hooks, "set_state", lambda self, saved: found.append(saved))
    train(logdir=tmp_path, num_timesteps=STEPS, **QUICK)
    train(ENV, resume=tmp_path)
    assert repr(found) == repr([state])


def test_extending_a_linear_schedule_needs_a_new_horizon(tmp_path):
    train(logdir=tmp_path, num_timesteps=2 * STEPS, lr=1e-3, lr_schedule="linear", **QUICK)
    longer = {"resume": tmp_path, "num_timesteps": 4 * STEPS}
    for horizon in ({}, {"schedule_steps": 2 * STEPS}):
        with pytest.raises(UsageError, match=r"reaches 0 at 64 steps.*--schedule_steps 128"):
            train(ENV, **longer, **horizon)
    train(ENV, **longer, schedule_steps=4 * STEPS)
    assert [float(row["lr"]) for row in rows(tmp_path)] == [1e-3, 5e-4, 5e-4, 2.5e-4]


def edited(run, folder, old, new):
    shutil.copytree(run, folder, dirs_exist_ok=True)
    text = (folder / "config.yaml").read_text()
    assert old in text
    (folder / "config.yaml").write_text(text.replace(old, new, 1))
    return folder


@pytest.mark.parametrize(
    ("old", "new", "env", "message"),
    [
        (" lr: 0.0003", " lr: 0.5", ENV, r"has --lr 0\.0003, .* Put that back in config\.yaml"),
        ("per_process: 4", "per_process: 8", ENV, "has --envs_per_process 4, .* Put that back"),
        (f"env: {ENV}", "env: CartPole-v1", None, f"has --env {ENV}, .* Put that back"),
        (f"  env: {ENV}\n", "", None, "your own code, which we never run from a file"),
    ],
)
def test_an_edit_of_the_configuration_is_refused_as_its_flag_is(
    old, new, env, message, unbroken, tmp_path
):
    with pytest.raises(UsageError, match=message):
        train(env, resume=edited(unbroken, tmp_path, old, new))


def test_an_edit_that_a_flag_could_make_is_taken_up(unbroken, tmp_path):
    train(ENV, resume=edited(unbroken, tmp_path, "num_timesteps: 192", "num_timesteps: 224"))
    assert saved(tmp_path) == 7


def test_a_shortened_run_that_stopped_before_it_saved_goes_on(unbroken, tmp_path):
    for calls, flags in ((3, QUICK | {"logdir": tmp_path}), (1, {"env": ENV, "resume": tmp_path})):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
            before_call(patch, Trainer, "update", calls, lambda: signal.raise_signal(15))
            train(**flags, num_timesteps=6 * STEPS * calls)
    train(ENV, resume=tmp_path)
    helpers.assert_same_run(unbroken, tmp_path)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("moment", ["_checksum", "check_files", "read_values"])
def test_loading_passes_over_a_checkpoint_that_is_pruned_meanwhile(
    moment, unbroken, tmp_path, monkeypatch
):
    (old,) = checkpoints(shutil.copytree(unbroken, tmp_path, dirs_exist_ok=True))
    owner = weights if hasattr(weights, moment) else store
    before_call(monkeypatch, owner, moment, 1, lambda: old.rename(old.with_name("update-00000009")))
    assert load_agent(tmp_path).config.env == ENV and not old.exists()
