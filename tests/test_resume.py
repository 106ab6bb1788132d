"""Runs that are stopped, damaged or broken, with real processes and signals."""

import contextlib
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter, deque
from pathlib import Path

import numpy as np
import psutil
import pytest

from large_scale_curiosity import RunError, UsageError, load_agent, train
from large_scale_curiosity.reports.terminal import ProgressBar
from large_scale_curiosity.store.state_files import read_state, write_state

from . import helpers
from .helpers import ATARI, STEPS, TOY, checkpoints, rows

ENV = TOY["env"]


def test_state_files_round_trip(tmp_path):
    arrays = {"a": [np.random.default_rng(0).random((2, 3))[:, 1:], b"\0\xff", 2**100, 0.1, None]}
    keys = {123: "é", (1, "2"): {3}, None: deque([np.float32(0.1)], 2), "$array": Counter("aa")}
    write_state(tmp_path, arrays | {"keys": keys})
    found = read_state(tmp_path)
    assert repr(found.pop("keys")) == repr(keys)
    np.testing.assert_equal(found, arrays)
    with pytest.raises(UsageError, match="cannot hold"):
        write_state(tmp_path, {"a": np.array([object()])})


@pytest.mark.usefixtures("brief_statistics")
def test_qbert_resumes_to_the_bit(tmp_path):
    flags = ATARI | {"env": "Qbert", "nsteps_per_seg": 8, "nsegs_per_env": 2, "stickyAtari": 1}
    train(logdir=tmp_path / "whole", num_timesteps=4 * STEPS, **flags)
    train(logdir=tmp_path / "parts", num_timesteps=2 * STEPS, **flags)
    train(resume=tmp_path / "parts", num_timesteps=4 * STEPS, workers=1)
    helpers.assert_same_run(tmp_path / "whole", tmp_path / "parts")


def test_a_damaged_checkpoint_falls_back_on_the_one_before(toy_run, tmp_path, capsys):
    saving = {"save_minutes": 0, "save_period": 1, "save_freq": 2 * STEPS}
    train(logdir=tmp_path, num_timesteps=5 * STEPS, **saving, **TOY)
    assert [folder.name[-1] for folder in checkpoints(tmp_path)] == ["4", "5"]
    kept = sorted(file.name for file in tmp_path.glob("*.index"))
    assert kept == ["model_1.ckpt.index", "model_2.ckpt.index", "model_last.ckpt.index"]
    np.testing.assert_equal(
        helpers.weights(tmp_path / "model_2"), helpers.weights(checkpoints(tmp_path)[0])
    )
    with next(checkpoints(tmp_path)[1].glob("*.data-*")).open("r+b") as data:
        data.seek(5000)
        data.write(b"damage")
    train(ENV, resume=tmp_path, num_timesteps=6 * STEPS)
    assert "update-00000005 is damaged" in capsys.readouterr().out
    helpers.assert_same_run(toy_run.folder, tmp_path)


def test_nothing_is_lost_when_no_checkpoint_can_be_used(toy_run, tmp_path):
    shutil.copytree(toy_run.folder, tmp_path, dirs_exist_ok=True)
    manifest = checkpoints(tmp_path)[0] / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(UsageError, match="format 99"):
        train(ENV, resume=tmp_path)
    manifest.write_text("")
    with pytest.raises(UsageError, match="Every checkpoint"):
        train(ENV, resume=tmp_path)
    assert rows(tmp_path) == rows(toy_run.folder)


def test_logs_whose_checkpoints_were_removed_are_kept(toy_run, tmp_path):
    for unwanted in (["checkpoints"], ["checkpoint*"], ["update-*"]):
        copy = tmp_path / unwanted[0]
        shutil.copytree(toy_run.folder, copy, ignore=shutil.ignore_patterns(*unwanted))
        with pytest.raises(UsageError, match="checkpoints are gone"):
            train(ENV, resume=copy)
        assert rows(copy) == rows(toy_run.folder)


@pytest.mark.parametrize("text", ["lr: 0.5  # Mine.", "defaults: {lr: 0.5}\nabout: {}  # A copy."])
def test_a_users_own_configuration_is_never_taken_for_a_run(text, tmp_path):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(UsageError, match=r"would write over .*config\.yaml"):
        train(config=tmp_path / "config.yaml", logdir=tmp_path, num_timesteps=1, **TOY)
    with pytest.raises(UsageError, match="no run of ours"):
        train(resume=tmp_path, num_timesteps=1, **TOY)
    assert [file.read_text() for file in tmp_path.iterdir()] == [text]


@pytest.mark.usefixtures("brief_statistics")
def test_resuming_keeps_the_kept_models_and_the_length_aimed_for(tmp_path, capsys):
    saving = {"save_period": 1, "save_freq": STEPS, "lr_schedule": "linear:0.1"}
    train(logdir=tmp_path, num_timesteps=2 * STEPS, **saving, **TOY)
    before = (tmp_path / "config.yaml").read_text()
    with pytest.raises(UsageError, match=r"would write over model_2\.ckpt"):
        train(ENV, resume=tmp_path, num_timesteps=4 * STEPS, save_freq=2 * STEPS)
    train(ENV, resume=tmp_path, num_timesteps=STEPS)
    assert "counts from its start" in capsys.readouterr().out
    assert (tmp_path / "config.yaml").read_text() == before
    train(ENV, resume=tmp_path, save_period=0)
    with pytest.raises(UsageError, match=r"would write over model_2\.ckpt"):
        train(ENV, resume=tmp_path, save_period=1)
    train(ENV, resume=tmp_path, num_timesteps=3 * STEPS, save_period=1, save_freq=STEPS // 2)
    assert "The schedules end at 64 steps" in capsys.readouterr().out
    assert {file.name.split(".")[0] for file in tmp_path.glob("*.index")} == {
        f"model_{n}" for n in (1, 2, 6, "last")
    }


def test_an_environment_that_cannot_be_restored_begins_anew(tmp_path, capsys):
    env = "tests.toys:Unrepeatable"
    train(logdir=tmp_path, num_timesteps=STEPS, **TOY | {"env": env})
    train(env, resume=tmp_path, num_timesteps=3 * STEPS)
    assert "4 of 4 environments cannot be brought back" in capsys.readouterr().out
    assert [row["epcount"] for row in rows(tmp_path)] == ["0", "0", "4"]


def endless(folder, **flags):
    options = TOY | {"logdir": folder, "num_timesteps": 10**9} | flags
    return helpers.start("train", *helpers.as_flags(options))


@pytest.mark.slow
def test_a_signal_saves_and_a_live_folder_is_locked(tmp_path):
    number = signal.SIGTERM
    process = endless(tmp_path / "stopped")
    helpers.wait_until(lambda: rows(tmp_path / "stopped"), process)
    with pytest.raises(UsageError, match="live run"):
        train(ENV, resume=tmp_path / "stopped")
    workers = process.children()
    for target in [process, *workers]:  # As a scheduler does.
        target.send_signal(number)
    assert "Stopped and saved" in helpers.finish(process, 128 + number)
    helpers.assert_gone(workers)
    done = len(rows(tmp_path / "stopped"))
    assert checkpoints(tmp_path / "stopped")[-1].name == f"update-{done:08d}"
    train(ENV, resume=tmp_path / "stopped", num_timesteps=(done + 2) * STEPS)
    train(logdir=tmp_path / "whole", num_timesteps=(done + 2) * STEPS, **TOY)
    helpers.assert_same_run(tmp_path / "whole", tmp_path / "stopped")


@pytest.mark.slow
@helpers.needs("vizdoom")
def test_the_maze_saves_when_its_engines_are_signalled_too(tmp_path):
    flags = ATARI | {"env_kind": "maze", "nsteps_per_seg": 128, "nepochs": 1, "logdir": tmp_path}
    process = helpers.start("train", *helpers.as_flags(flags))
    helpers.wait_until(lambda: rows(tmp_path), process)
    time.sleep(0.2)  # Into the next rollout.
    for target in [process, *process.children(recursive=True)]:
        target.terminate()
    assert "Stopped and saved" in helpers.finish(process, 128 + signal.SIGTERM)


@pytest.mark.slow
def test_a_signal_saves_even_if_it_also_ended_the_reader_of_the_output(tmp_path):
    process = endless(tmp_path)
    helpers.wait_until(lambda: rows(tmp_path), process)
    process.stdout.close()
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130 and checkpoints(tmp_path)


@pytest.mark.slow
def test_signals_that_have_handlers_leave_the_arithmetic_alone(tmp_path):
    flags = TOY | {"num_timesteps": 40 * STEPS}
    script = (
        "import signal, large_scale_curiosity as curiosity;"
        "signal.signal(signal.SIGWINCH, lambda *_: None);"
        f"curiosity.train(logdir={str(tmp_path / 'pelted')!r}, **{flags!r})"
    )
    process = psutil.Popen([sys.executable, "-c", script], cwd=helpers.ROOT)
    helpers.wait_until(lambda: rows(tmp_path / "pelted"), process)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
            for thread in process.threads():  # Linux offers a signal to the named thread first.
                os.kill(thread.id, signal.SIGWINCH)
        time.sleep(1e-4)
    assert process.returncode == 0
    train(logdir=tmp_path / "quiet", **flags)
    helpers.assert_same_run(tmp_path / "quiet", tmp_path / "pelted")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", r"(?s)Environment 0 failed.*toys\.py.*KeyError: 'the toy broke'"),
        ("hang", "Environment 0 hangs"),
        ("exit", "environment 0 died with status 3"),
        ("shape", r"(?s)Environment 0 failed.*shape \(1,\), but its space says \(2,\)"),
        ("nan", "(?s)Environment 0 failed.*NaN"),
        ("reward", "(?s)Environment 0 failed.*reward is inf"),
    ],
)
@pytest.mark.usefixtures("brief_statistics")
def test_a_faulty_environment_is_named_and_the_finished_update_is_saved(
    fault, message, tmp_path, monkeypatch
):
    trigger, folder = tmp_path / "trigger", tmp_path / "run"
    monkeypatch.setattr(ProgressBar, "after_update", lambda *_: trigger.touch())
    flags = TOY | {
        "env": "tests.toys:Faulty",
        "env_args": {"fault": fault, "trigger": str(trigger)},
    }
    before = set(psutil.Process().children())
    with pytest.raises(RunError, match=f"{message}(?s:.*)--new_episodes"):
        train(logdir=folder, env_timeout=3, method="none", **flags)
    assert set(psutil.Process().children()) <= before
    assert load_agent(folder).config.env == "tests.toys:Faulty" and len(rows(folder)) == 1


def test_divergence_ends_the_run_and_is_never_saved(tmp_path):
    with pytest.raises(
        RunError, match=r"(?s)diverged.*No update was finished.*new run with a lower --lr"
    ):
        train(logdir=tmp_path, lr=1e30, save_minutes=0, **TOY)
    assert not checkpoints(tmp_path)


@pytest.mark.slow
def test_a_failed_write_ends_the_run_with_its_checkpoint_intact(toy_run, tmp_path):
    """A limit on file size stands in for a full disk."""
    train(logdir=tmp_path, num_timesteps=2 * STEPS, **TOY)
    words = ["run.py", "--resume", tmp_path, "--env", ENV, "--num_timesteps", str(4 * STEPS)]
    done = subprocess.run(
        [sys.executable, *words],
        cwd=helpers.ROOT,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)),
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert re.fullmatch("error: Cannot write .*File too large.*", done.stderr.splitlines()[-1])
    assert [folder.name for folder in (tmp_path / "checkpoints").iterdir()] == ["update-00000002"]
    train(ENV, resume=tmp_path, num_timesteps=6 * STEPS)
    helpers.assert_same_run(toy_run.folder, tmp_path)


def shared_memory_of(processes):
    """The inodes of what they have mapped from /dev/shm."""
    lines = []
    for process in processes:
        with contextlib.suppress(OSError):  # It has just ended.
            lines += Path(f"/proc/{process.pid}/maps").read_text().splitlines()
    return {int(line.split()[4]) for line in lines if "/dev/shm/" in line}


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_kills_at_random_moments(tmp_path):
    """Set KILLS for more. Every update saves, so many kills land inside a save."""
    kills, rng = int(os.environ.get("KILLS", 6)), random.Random(0)
    flags = ATARI | {"env": "Qbert", "feat_learning": "idf", "save_minutes": 0}
    folder, shared, in_saves = tmp_path / "killed", set(Path("/dev/shm").glob("*")), 0
    process, mapped = helpers.start("train", *helpers.as_flags(flags), "--logdir", folder), set()
    helpers.wait_until((folder / "config.yaml").exists, process)
    for _ in range(kills):
        saved = checkpoints(folder)[-1:]
        if rng.random() < 0.8:  # The others fall on the start-up.
            helpers.wait_until(lambda: checkpoints(folder)[-1:] > saved, process)  # noqa: B023
            time.sleep(rng.uniform(0, 1))
        else:
            time.sleep(rng.uniform(0, 6))
        assert process.poll() is None, process.communicate()[0]
        family = process.children(recursive=True)
        mapped |= shared_memory_of([process, *family])
        process.kill()
        assert "damaged" not in helpers.finish(process, -signal.SIGKILL)
        helpers.assert_gone(family)
        in_saves += (folder / "checkpoints/.draft").exists()
        assert checkpoints(folder)[-1:] >= saved
        process = helpers.start("train", "--resume", folder)
    process.kill()
    helpers.finish(process, None)
    steps = (len(rows(folder)) + 2) * STEPS
    helpers.command("train", "--resume", folder, "--num_timesteps", steps)
    train(logdir=tmp_path / "whole", **flags | {"num_timesteps": steps, "save_minutes": 60})
    helpers.assert_same_run(tmp_path / "whole", folder)
    # Other tests run meanwhile, and `multiprocessing` names the semaphore of any live lock.
    others = ("mpi", "vader_segment", "sm_segment", "sem.mp-")
    left = {file.name.lower() for file in set(Path("/dev/shm").glob("*")) - shared}
    assert not [name for name in left if not any(word in name for word in others)]
    assert not mapped & {entry.inode() for entry in os.scandir("/dev/shm")}  # Ours, by any name.
    print(f"{kills} kills, {in_saves} with a save under way, {steps // STEPS} updates")
