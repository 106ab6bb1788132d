"""Real ranks, under the `mpich` wheel's launcher and the system's Open MPI."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from large_scale_curiosity import train

from . import helpers
from .helpers import MPICH, STEPS, TOY, needs_mpich, rows
from .stopping import FRAGILE, OPEN_MPI, needs_open_mpi, running, saved, stop, wait_for_an_update

pytestmark = needs_mpich
FLAGS = helpers.as_flags(TOY)


def test_two_ranks_do_the_arithmetic_of_one_on_the_joined_batch():
    words = [*map(str, MPICH), sys.executable, "-m", "tests.joined_batch"]
    done = subprocess.run(words, cwd=helpers.ROOT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and done.stdout.count("agrees") == 2, done.stdout + done.stderr


@pytest.mark.slow
def test_two_ranks_stop_resume_and_go_on_as_one(tmp_path, capsys):
    folder, whole = tmp_path / "stopped", tmp_path / "whole"
    process = helpers.start("train", *FLAGS, "--logdir", folder, launcher=MPICH)
    helpers.wait_until(lambda: len(rows(folder)) > 2, process)
    process.send_signal(signal.SIGTERM)
    assert "Stopped and saved" in helpers.finish(process, None)
    steps = (len(rows(folder)) + 2) * 2 * STEPS
    again = ["--env", TOY["env"], "--num_timesteps", steps]
    helpers.command("train", "--resume", folder, *again, launcher=MPICH)
    output = helpers.command("train", *FLAGS, "--logdir", whole, *again, launcher=MPICH)
    helpers.assert_same_run(whole, folder)
    assert output.count("on 2 ranks") == 1 and rows(whole)[0]["timesteps"] == str(2 * STEPS)
    episodes = helpers.episodes(whole)
    assert len(episodes) == 8 and episodes["00.monitor.csv"] != episodes["04.monitor.csv"]
    assert "| n_updates" in (whole / "log-rank001.txt").read_text()

    train(TOY["env"], resume=folder, num_timesteps=steps + STEPS)
    assert "had 2 ranks and now has 1" in capsys.readouterr().out
    assert rows(folder)[-1]["timesteps"] == str(steps + STEPS)


@pytest.mark.slow
def test_one_rank_writes_the_row_that_two_owe(tmp_path):
    folder, flags = tmp_path / "run", FRAGILE | {"eval_every": 4 * STEPS, "eval_episodes": 10**6}
    with running(folder, flags, MPICH) as process:
        wait_for_an_update(process, folder)
        known = set(process.children(recursive=True))
        helpers.wait_until(lambda: set(process.children(recursive=True)) - known, process)
        stop(process, folder, "SIGTERM")
    assert (saved(folder), len(rows(folder))) == (2, 1)
    train(flags["env"], resume=folder, num_timesteps=5 * STEPS, eval_episodes=1)
    assert [row["timesteps"] for row in rows(folder)] == ["64", "128", "160"]
    assert len(helpers.episodes(folder)["07.monitor.csv"]) == 2  # Its heading, and one episode.


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["rank", "worker"])
def test_one_ranks_failure_ends_all(victim, tmp_path):
    process = helpers.start("train", *FLAGS, "--logdir", tmp_path, launcher=MPICH)
    helpers.wait_until(lambda: rows(tmp_path), process)
    family = process.children(recursive=True)
    rank = next(p for p in family if p.environ().get("PMI_RANK") == "1")
    named = [m.path for m in rank.memory_maps() if m.path.startswith("/dev/shm")]
    logged = len(rows(tmp_path))
    (rank if victim == "rank" else rank.children()[0]).kill()
    killed = time.monotonic()
    output = helpers.finish(process, None, timeout=30)
    assert process.returncode and (victim == "rank" or "died of SIGKILL" in output)
    helpers.assert_gone(family)
    assert time.monotonic() - killed < 30 and not any(Path(name).exists() for name in named)
    assert saved(tmp_path) >= logged


@pytest.mark.slow
def test_an_exception_in_a_script_ends_all_ranks(tmp_path):
    script = f"""
from large_scale_curiosity import train
from large_scale_curiosity.runtime import mpi
assert mpi.connect().rank == 0
train("CartPole-v1", logdir={str(tmp_path)!r})
"""
    done = subprocess.run(
        [*map(str, MPICH), sys.executable, "-c", script], capture_output=True, timeout=30
    )
    assert done.returncode and b"AssertionError" in done.stderr


@pytest.mark.slow
@needs_open_mpi
def test_open_mpi_and_a_launcher_that_does_not_match(tmp_path):
    words = ["train", *FLAGS, "--logdir", tmp_path, "--num_timesteps", 4 * STEPS]
    output = helpers.command(*words, launcher=MPICH, env={"MPI4PY_MPIABI": "openmpi"}, status=None)
    assert "each would train alone" in output and not list(tmp_path.iterdir())
    helpers.command(*words, launcher=OPEN_MPI)
    assert [row["timesteps"] for row in rows(tmp_path)] == ["64", "128"]
