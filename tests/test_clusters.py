"""Slurm's variables and scripts, and filesystems without locks."""

import errno
import os
import pty
import subprocess
import sys
import time

import pytest

from large_scale_curiosity import UsageError, train
from large_scale_curiosity.cli import main
from large_scale_curiosity.runtime import mpi
from large_scale_curiosity.store import lease
from large_scale_curiosity.store.folder import locked

from . import helpers
from .helpers import ROOT, STEPS, TOY

SRUN = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}
SHELL = SRUN | {"SLURM_PTY_PORT": "40000"}
PMI = {"PMI_SIZE": "4", "PMI_RANK": "0"}
ECHO = 'echo "$@"'


@pytest.fixture(scope="module")
def tasks():
    """Processes that stand for what srun started: with a terminal, and without."""
    ours, theirs = pty.openpty()
    script = f"import os, sys; os.open({os.ttyname(theirs)!r}, os.O_RDWR); print(); input()"
    how = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    with (
        subprocess.Popen([sys.executable, "-uc", script], **how) as shell,
        subprocess.Popen(["cat"], **how) as wrapper,
    ):
        shell.stdout.readline()
        yield {"shell": shell.pid, "wrapper": wrapper.pid, "itself": os.getpid()}
        shell.kill()
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    ("variables", "task", "ranks"),
    [
        pytest.param(SHELL, "shell", 1, id="typed into the shell"),
        pytest.param(SHELL | PMI, "shell", 1, id="where srun offers PMI by default"),
        pytest.param(SRUN, "itself", 4, id="srun"),
        pytest.param(SHELL, "itself", 4, id="srun from the shell"),
        pytest.param(SHELL, "wrapper", 4, id="srun of a script from the shell"),
        pytest.param(SHELL | {"SLURM_PROCID": "2"}, "shell", 4, id="a later task"),
        pytest.param(SHELL | {"OMPI_COMM_WORLD_SIZE": "2"}, "shell", 2, id="Open MPI in the shell"),
        pytest.param(SHELL | PMI | {"MPI_LOCALNRANKS": "4"}, "shell", 4, id="MPICH in the shell"),
    ],
)
def test_the_ranks_under_slurm(variables, task, ranks, tasks, monkeypatch):
    for name, value in (variables | {"SLURM_TASK_PID": str(tasks[task])}).items():
        monkeypatch.setenv(name, value)
    assert mpi.launcher()[1] == ranks


@helpers.needs_mpich
def test_srun_with_an_mpi_that_does_not_match_is_refused(tmp_path):
    words = ["train", *helpers.as_flags(TOY), "--logdir", tmp_path]
    assert "each would train alone" in helpers.command(*words, env=SRUN, status=2)


def words_of(script, folder, **variables):
    env = {"PATH": f"{folder}:{os.defpath}"} | variables
    return subprocess.check_output(["bash", script], cwd=folder, env=env, text=True)


def test_the_example_script_hands_srun_its_cores_and_insists_on_its_gpus(tmp_path):
    helpers.program(tmp_path / "srun", ECHO)
    script, cores = ROOT / "docs/examples/slurm.sh", {"SLURM_CPUS_PER_TASK": "4"}
    words = words_of(script, tmp_path, **cores)
    assert "--cpus-per-task=4 curiosity" in words and "--device auto" in words
    assert "--device gpu" in words_of(script, tmp_path, SLURM_JOB_GPUS="0", **cores)


@pytest.mark.parametrize(
    ("flags", "gpus", "asks", "passed"),
    [
        ([], "", False, ""),
        ([], "0", False, "gpu"),
        (["--device", "gpu"], "0", True, "gpu"),
        (["--device", "cpu"], "0", False, "cpu"),
    ],
)
def test_an_array_asks_for_a_gpu_and_insists_on_it(
    flags, gpus, asks, passed, tmp_path, monkeypatch
):
    script, grid = tmp_path / "array.sh", ["figure2", "--games", "Pong", "--emulator", "ale-py"]
    monkeypatch.setattr(sys, "executable", str(helpers.program(tmp_path / "python", ECHO)))
    assert main(["reproduce", *grid, "--slurm", str(script), *flags]) == 0
    assert ("\n#SBATCH --gres=gpu:1\n" in script.read_text()) == asks
    words = words_of(script, tmp_path, SLURM_JOB_GPUS=gpus).replace("=", " ").split()
    assert [words[i + 1] for i, word in enumerate(words) if word == "--device"] == passed.split()


@pytest.fixture
def no_flock(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.1)


def test_a_run_without_flock_trains_resumes_and_keeps_others_out(no_flock, tmp_path):
    train(logdir=tmp_path, num_timesteps=STEPS, **TOY)
    with locked(tmp_path), pytest.raises(UsageError, match="live run"):
        train(TOY["env"], resume=tmp_path)
    train(TOY["env"], resume=tmp_path, num_timesteps=2 * STEPS)
    assert len(helpers.rows(tmp_path)) == 2 and not (tmp_path / ".lease").exists()


def test_a_run_on_another_host_keeps_its_folder_until_it_dies(no_flock, tmp_path):
    script = f"""
import pathlib, socket
from large_scale_curiosity.store import lease
socket.gethostname, lease.BEAT_SECONDS = lambda: "elsewhere", 0.1
with lease.leased(pathlib.Path({str(tmp_path / ".lease")!r})):
    print(flush=True)
    input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) as other:
        other.stdout.readline()
        time.sleep(0.2)
        with pytest.raises(UsageError, match="live run"), locked(tmp_path):
            pass
        other.kill()
    assert "elsewhere" in (tmp_path / ".lease").read_text()
    with locked(tmp_path):
        helpers.wait_until(lambda: str(os.getpid()) in (tmp_path / ".lease").read_text(), timeout=5)
