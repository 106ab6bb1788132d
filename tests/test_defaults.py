"""The defaults learn, with no flag but the environment, the method and the length."""

import json

import pytest

from . import helpers

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("env", "steps", "least"),
    [
        ("CartPole-v1", 100_000, 475),
        pytest.param("MiniGrid-DoorKey-5x5-v0", 100_000, 0.9, marks=helpers.needs("minigrid")),
        ("Pendulum-v1", 200_000, -250),
    ],
)
def test_plain_ppo_solves(env, steps, least, tmp_path):
    flags = {"env": env, "method": "none", "num_timesteps": steps, "logdir": tmp_path}
    helpers.command("train", *helpers.as_flags(flags))
    report = helpers.command("evaluate", tmp_path, "--episodes", 100, "--json")
    assert json.loads(report.splitlines()[-1])["mean"] >= least
