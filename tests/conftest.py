import pytest

from large_scale_curiosity import train

pytest.register_assert_rewrite("tests.helpers", "tests.reference")

from .helpers import ATARI, STEPS, TOY  # noqa: E402


@pytest.fixture(autouse=True)
def no_default_folder(monkeypatch):
    monkeypatch.delenv("OPENAI_LOGDIR", raising=False)


@pytest.fixture
def brief_statistics(monkeypatch):
    """For tests of many small runs, in which the random play would take most of the time."""
    monkeypatch.setattr("large_scale_curiosity.envs.scout.RANDOM_STEPS", 300)


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory):
    """Six unbroken updates on a toy. Do not write to it."""
    return train(logdir=tmp_path_factory.mktemp("toy"), num_timesteps=6 * STEPS, **TOY)


@pytest.fixture(scope="session")
def atari_run(tmp_path_factory):
    """Three unbroken updates of the headline command, made small. Do not write to it."""
    folder = tmp_path_factory.mktemp("atari")
    return train(logdir=folder, feat_learning="idf", num_timesteps=3 * STEPS, **ATARI)
