"""The package as users install it, away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest

from . import helpers
from .helpers import ATARI, ROOT, TOY

pytestmark = pytest.mark.slow
PIP = [sys.executable, "-m", "pip", "--quiet"]


def run(*words, **how):
    subprocess.run([*map(str, words)], check=True, **how)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_trains(source, tmp_path):
    """What is committed goes into a new environment, which borrows only our dependencies."""
    venv, package = tmp_path / "venv", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(*PIP, "wheel", "--no-deps", "-w", tmp_path, package)
        package = next(tmp_path.glob("*.whl"))
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    # setuptools gives `distutils` through a .pth file, which a borrowed folder does not run.
    run(*PIP, "--python", venv / "bin/python", "install", "--no-deps", package, "setuptools")
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    flags = helpers.as_flags(ATARI | {"preset": "db", "num_timesteps": 64})
    run(venv / "bin/curiosity", "train", *flags, cwd=tmp_path)
    run(venv / "bin/curiosity", "plot", "runs", "--paper", "--out", "p.png", cwd=tmp_path)
    assert len(helpers.rows(next((tmp_path / "runs").iterdir()))) == 2


def test_the_example_method_registers_from_its_own_package(tmp_path):
    source = shutil.copytree(ROOT / "docs/examples/feature_change", tmp_path / "source")
    run(*PIP, "install", "--target", tmp_path / "site", source)
    where = {"PYTHONPATH": str(tmp_path / "site")}
    assert "--change_power" in helpers.command("train", "--help", env=where)
    flags = TOY | {"method": "feature_change", "change_power": 1, "num_timesteps": 1}
    helpers.command("train", *helpers.as_flags(flags), "--logdir", tmp_path / "run", env=where)
    assert float(helpers.rows(tmp_path / "run")[0]["rew_mean"]) > 0


@helpers.needs_mpich
def test_the_slurm_script_starts_and_then_resumes(tmp_path):
    """With `mpiexec` in the place of `srun`."""
    helpers.program(tmp_path / "srun", 'shift 2; exec mpiexec -n 2 "$@"')
    path = os.pathsep.join([str(tmp_path), str(helpers.BIN), os.environ["PATH"]])
    words = [
        "bash",
        ROOT / "docs/examples/slurm.sh",
        *helpers.as_flags(ATARI | {"num_timesteps": 1}),
    ]
    for _ in range(2):
        run(*words, cwd=tmp_path, env=os.environ | {"PATH": path, "SLURM_JOB_ID": "7"})
    assert "Resuming after update 1" in (tmp_path / "runs/breakout-7/log.txt").read_text()


@pytest.mark.parametrize(
    ("gpu", "compiler", "builds", "extras", "left_out"),
    [
        (True, True, True, ["gpu", "paper"], []),
        (False, False, True, [], ["CUDA's libraries", "emulator, which needs a C++ compiler"]),
        (True, True, False, ["gpu", "paper"], ["emulator, whose build failed"]),
    ],
)
def test_make_installs_what_the_machine_allows(gpu, compiler, builds, extras, left_out, tmp_path):
    """With stand-ins for the tools, of which pip notes what it is asked for."""
    pip = tmp_path / "venv/bin/pip"
    pip.parent.mkdir(parents=True)
    failure = "" if builds else 'case "$*" in *paper*) exit 1;; esac'
    helpers.program(pip, f'echo "$*" >> {tmp_path}/asked\n{failure}')
    helpers.program(tmp_path / "nvidia-smi", "echo 'GPU 0: Tesla T4'" if gpu else "exit 9")
    settings = [f"VENV={tmp_path}/venv", "PYTHON=true", f"CXX={'true' if compiler else 'false'}"]
    path = {"PATH": os.pathsep.join([str(tmp_path), os.environ["PATH"]])}
    for _ in range(2):  # The second time installs nothing, and says the same.
        words = ["make", "--silent", "install", *settings]
        output = subprocess.check_output(words, cwd=ROOT, env=path, text=True)
        assert re.findall(r"\.\[(\w+)\]", (tmp_path / "asked").read_text()) == extras
        assert output.count("Left out") == len(left_out)
        assert all(words in output for words in left_out)


@pytest.mark.parametrize(
    ("python", "cause"), [("no-such-python", "needs Python 3.14"), ("true", "another Python")]
)
def test_make_refuses_the_wrong_python(python, cause, tmp_path):
    (tmp_path / "lib/python3.11").mkdir(parents=True)
    words = ["make", "install", f"VENV={tmp_path}", f"PYTHON={python}"]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode and cause in done.stdout
    assert (tmp_path / "lib/python3.11").is_dir()
