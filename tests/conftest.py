import configparser
import os
import shutil
import signal
import tomllib

import pytest

from large_scale_curiosity import train
from large_scale_curiosity.config import Config
from large_scale_curiosity.graph import registry
from large_scale_curiosity.graph.components import REGISTRIES
from large_scale_curiosity.runtime import devices

pytest.register_assert_rewrite("tests.helpers", "tests.reference")

from .helpers import ATARI, ROOT, STEPS, TOY, program  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=("cpu", "gpu"),
        default="cpu",
        help="gpu runs only the tests that take the `device` fixture, and runs them on a GPU",
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("device") == "gpu":
        config.hook.pytest_deselected(items=[i for i in items if "device" not in i.fixturenames])
        items[:] = [item for item in items if "device" in item.fixturenames]


@pytest.fixture(scope="session", autouse=True)
def hidden_gpus(request, tmp_path_factory):
    """With `--device cpu`, the tests and all that they start see a machine without GPUs."""
    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("device") == "cpu":
            tool = program(tmp_path_factory.mktemp("bin") / "nvidia-smi", "")
            patch.setenv("PATH", str(tool.parent), prepend=os.pathsep)
            patch.setenv("CUDA_VISIBLE_DEVICES", "")
        yield


@pytest.fixture(scope="session", autouse=True)
def usual_signals():
    """A suite started with `&` or `nohup` ignores these, and so would the runs that it stops."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def device(request):
    """`cpu` or `gpu`, which `--device auto` then takes too. A missing GPU fails the test."""
    wanted = request.config.getoption("device")
    devices.choose(Config(device=wanted))
    return wanted


@pytest.fixture
def pretend_gpu(monkeypatch):
    """The product finds a GPU, and builds and runs its graph as for one, on the processor."""

    def first_gpu(wanted, precision):
        return None if wanted == "cpu" else (devices.Device("GPU pretend", True, precision), (8, 0))

    monkeypatch.setattr(devices, "_first_gpu", first_gpu)


@pytest.fixture(autouse=True)
def no_default_folder(monkeypatch):
    monkeypatch.delenv("OPENAI_LOGDIR", raising=False)


@pytest.fixture
def brief_statistics(monkeypatch):
    """For tests of many small runs, in which the random play would take most of the time."""
    monkeypatch.setattr("large_scale_curiosity.envs.probe.RANDOM_STEPS", 300)


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory):
    """Six unbroken updates on a toy. Do not write to it."""
    return train(logdir=tmp_path_factory.mktemp("toy"), num_timesteps=6 * STEPS, **TOY)


@pytest.fixture(scope="session")
def atari_run(tmp_path_factory):
    """Three unbroken updates of the headline command, made small. Do not write to it."""
    folder = tmp_path_factory.mktemp("atari")
    return train(logdir=folder, feat_learning="idf", num_timesteps=3 * STEPS, **ATARI)


@pytest.fixture
def plug_ins(monkeypatch, tmp_path_factory):
    """The manual's example packages count as installed, and what a test registers is forgotten."""
    site, examples = tmp_path_factory.mktemp("site"), sorted(ROOT.glob("docs/examples/*/"))
    for example in filter(lambda folder: (folder / "pyproject.toml").exists(), examples):
        project = tomllib.loads((example / "pyproject.toml").read_text())["project"]
        (record := site / f"{example.name}-0.1.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0.1\n")
        entries = configparser.ConfigParser()
        entries.read_dict(project["entry-points"])
        with (record / "entry_points.txt").open("w") as file:
            entries.write(file)
        shutil.copy(example / f"{example.name}.py", site)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)

    def forget_entry_points():
        registry._entry_points.cache_clear()
        for each in REGISTRIES:
            vars(each).pop("_installed", None)

    for each in REGISTRIES:
        monkeypatch.setattr(each, "_registered", {})
    forget_entry_points()
    yield
    forget_entry_points()
