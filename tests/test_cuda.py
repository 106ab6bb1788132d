"""TensorFlow's own search for GPUs, against a driver that lists two and computes nothing."""

import importlib.metadata
import os
import subprocess

import pytest

from large_scale_curiosity.runtime import cuda

from . import helpers
from .helpers import ROOT, STEPS, TOY, python

WITH_LIBRARIES = any(importlib.metadata.distributions(name="nvidia-cudnn-cu12"))
LISTING = 'case "$1" in *=name) echo "Stand-in";; *) echo "0, GPU-aa, 10";; esac'
CHOOSE = """
import os
from large_scale_curiosity.config import Config
from large_scale_curiosity.graph.framework import tf
from large_scale_curiosity.runtime import devices
{setup}
device = devices.choose(Config(device="gpu", precision="tf32"))
grows = [tf.config.experimental.get_memory_growth(g) for g in tf.config.get_visible_devices("GPU")]
print(device.name, repr(device.session_config().gpu_options.visible_device_list), grows)
assert "CUDA_VISIBLE_DEVICES" not in os.environ
"""


@pytest.fixture
def driver(tmp_path_factory, monkeypatch):
    """For the processes that a test starts."""
    folder = tmp_path_factory.mktemp("driver")
    source, library = ROOT / "tests/stand_in_driver.c", folder / "libcuda.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    (folder / "libnvidia-ml.so.1").symlink_to(library)
    helpers.program(folder / "nvidia-smi", LISTING)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")


@pytest.mark.cuda
def test_tensorflow_opens_every_library_that_it_needs(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    found = cuda.probe()
    assert found.missing == {}
    names = {name.partition(".")[0].removeprefix("lib") for name in found.opened}
    assert names >= {"cudart", "cublas", "cublasLt", "cufft", "cusolver", "cusparse", "cudnn"}


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ("", "GPU Stand-in 0 '0,1' [True, True]"),
        ("devices.process.is_ours, devices.process.gpu = True, '1'", "GPU Stand-in 0 '0' [True]"),
        (
            "tf.config.set_visible_devices(tf.config.list_physical_devices('GPU')[1], 'GPU')",
            "GPU Stand-in 1 '1' [True]",
        ),
    ],
    ids=["a script", "the command", "a script that chose"],
)
def test_tensorflow_registers_a_gpu_whose_memory_grows(setup, expected, driver):
    done = python(CHOOSE.format(setup=setup))
    assert (done.returncode, done.stdout.strip()) == (0, expected), done.stderr


@pytest.mark.cuda
def test_a_run_on_the_processor_leaves_the_gpu_alone(driver, tmp_path):
    """Any use of this driver fails, and a recurrent policy's loop would set up every device."""
    flags = TOY | {"num_timesteps": STEPS, "policy": "lstm", "device": "cpu", "logdir": tmp_path}
    assert "device       CPU" in helpers.command("train", *helpers.as_flags(flags))


@pytest.mark.slow
@pytest.mark.skipif(WITH_LIBRARIES, reason="needs an environment without the `gpu` extra")
def test_missing_libraries_are_named_with_the_cure(driver, tmp_path):
    flags = TOY | {"device": "gpu", "logdir": tmp_path}
    output = helpers.command("train", *helpers.as_flags(flags), status=2)
    assert "TensorFlow: Cannot dlopen some GPU libraries" in output
    assert "libcusolver.so.11: cannot open" in output and "pip install '.[gpu]'" in output
