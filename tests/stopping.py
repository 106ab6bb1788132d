"""Starts real runs, and stops them in each way that users, schedulers and simulators do."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from . import helpers
from .fragile_toys import ORDERS

OPEN_MPI = ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", 2]
needs_open_mpi = pytest.mark.skipif(
    not shutil.which(OPEN_MPI[0]) and not os.environ.get("CI"), reason="needs Open MPI"
)
SMALL = {"width": 16, "feature_size": 8, "nepochs": 2, "workers": 1}
FRAGILE = helpers.TOY | SMALL | {"env": "tests.fragile_toys:Fragile"}
SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1")
FAILURES = {
    "dead worker": "died of SIGKILL",
    "exception": "the toy broke",
    "nan": "NaN",
    "divergence": "Training diverged",
}


@contextlib.contextmanager
def running(folder, flags, launcher=(), **how):
    """Starts or resumes a run, in a session of its own. None of its processes may outlast it."""
    if (folder / "config.yaml").exists():
        words = ["--resume", folder, "--env", flags["env"], "--num_timesteps", 10**9]
    else:
        words = ["--logdir", folder, *helpers.as_flags(flags | {"num_timesteps": 10**9})]
    words = [*launcher, sys.executable, "-m", "large_scale_curiosity", "train", *words]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    how.setdefault("preexec_fn", _heed_signals)
    process = psutil.Popen(
        list(map(str, words)),
        cwd=helpers.ROOT,
        env=os.environ | {ORDERS: str(folder.parent)},
        text=True,
        start_new_session=True,
        **pipes | how,
    )
    try:
        yield process
    finally:
        if process.poll() is None:
            send([*process.children(recursive=True), process], signal.SIGKILL)


def _heed_signals():
    """Tests that run in the background, or under `nohup`, would hand down ignored signals."""
    for name in SIGNALS:
        signal.signal(signal.Signals[name], signal.SIG_DFL)


def send(targets, number):
    for target in targets:
        with contextlib.suppress(psutil.NoSuchProcess):
            target.send_signal(number)


def workers(process):
    """The oldest worker of each rank, which serves training and not an evaluation."""
    oldest = {}
    for child in sorted(process.children(recursive=True), key=psutil.Process.create_time):
        with contextlib.suppress(psutil.NoSuchProcess):
            if "w.main()" in " ".join(child.cmdline()):
                oldest.setdefault(child.ppid(), child)
    return list(oldest.values())


def stop(process, folder, way, rank=0):
    """Returns the run's output, once all its processes have ended."""
    family = process.children(recursive=True)
    if way in SIGNALS:
        process.send_signal(signal.Signals[way])
    elif way == "scheduler":  # Every process, and the simulators first.
        send([*reversed(family), process], signal.SIGTERM)
    elif way == "dead worker":
        workers(process)[rank].kill()
    else:
        (folder.parent / str(workers(process)[rank].pid)).write_text(way)
    output = helpers.finish(process, None, timeout=120)
    helpers.assert_gone(family)
    return output


def saved(folder):
    """The newest checkpoint's update."""
    return max((int(path.name[-8:]) for path in helpers.checkpoints(folder)), default=0)


def wait_for_an_update(process, folder):
    done = saved(folder)
    helpers.wait_until(lambda: len(helpers.rows(folder)) > done, process, timeout=400)
