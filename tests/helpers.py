"""Runs the product as users do, and reads what it wrote."""

import csv
import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from large_scale_curiosity.store.weights import read_agent

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
TOY = {"env": "tests.toys:Rich", "envs_per_process": 4, "nsteps_per_seg": 8, "nminibatches": 2}
ATARI = {"envs_per_process": 2, "nsteps_per_seg": 16, "nminibatches": 1, "max_episode_steps": 25}
STEPS = 32
"""In an update of `TOY` or `ATARI`."""


def needs(module):
    """Skips where an extra is missing, but never in CI, which installs them all."""
    missing = not importlib.util.find_spec(module) and not os.environ.get("CI")
    return pytest.mark.skipif(missing, reason=f"needs {module}")


MPICH = [BIN / "mpiexec", "-n", 2]
needs_mpich = pytest.mark.skipif(
    not MPICH[0].exists() and not os.environ.get("CI"), reason="needs the `mpi` extra"
)


def as_flags(options):
    return [word for name, value in options.items() for word in (f"--{name}", str(value))]


def program(path, script):
    """Writes a shell script that stands in for a tool."""
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def python(script, **env):
    words, env = [sys.executable, "-c", script], os.environ | env
    return subprocess.run(words, cwd=ROOT, env=env, capture_output=True, text=True)


def start(*words, launcher=(), env=None):
    return psutil.Popen(
        [*map(str, launcher), sys.executable, "-m", "large_scale_curiosity", *map(str, words)],
        cwd=ROOT,
        env=os.environ | (env or {}),
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


def finish(process, status=0, timeout=300):
    try:
        output = process.communicate(timeout=timeout)[0]
    except subprocess.TimeoutExpired:
        for member in [*process.children(recursive=True), process]:
            member.kill()
        raise
    assert status is None or process.returncode == status, output
    return output


def command(*words, status=0, **how):
    return finish(start(*words, **how), status)


def wait_until(condition, process=None, timeout=180):
    deadline = time.monotonic() + timeout
    while not condition():
        assert process is None or process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def assert_gone(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_until(lambda: not any(map(alive, processes)), timeout=20)


def rows(folder):
    path = Path(folder, "progress.csv")
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def column(folder, name):
    return [float(row[name]) for row in rows(folder) if row[name]]


def timeless(folder):
    def is_time(name):
        return name in ("tps", "ups") or name.endswith("_secs")

    return [{k: v for k, v in row.items() if not is_time(k)} for row in rows(folder)]


def episodes(folder):
    return {
        file.name: [line.rpartition(",")[0] for line in file.read_text().splitlines()[1:]]
        for file in Path(folder).glob("*.monitor.csv")
    }


def weights(path):
    return read_agent(path, print).values


def checkpoints(folder):
    return sorted(Path(folder).glob("checkpoints/update-*"))


def assert_same_run(first, second):
    assert timeless(first) and timeless(first) == timeless(second)
    assert episodes(first) == episodes(second)
    np.testing.assert_equal(weights(first), weights(second))
