"""Runs that earlier releases stored: they give the same outputs, and go on as they did there."""

import json
import shutil

import numpy as np
import pytest

from large_scale_curiosity import load_agent, train
from large_scale_curiosity.graph.framework import tf
from large_scale_curiosity.runtime.devices import processor_flags
from large_scale_curiosity.store.state_files import read_state, write_state

from . import helpers
from .helpers import STEPS, checkpoints, rows
from .reference import DATA

ENVS = {
    "continuous": "tests.stored_toys:Crane",
    "recurrent": "tests.toys:Rich",
    "table": "tests.stored_toys:Table",
}
# What is left of terms near 1 that cancel, so the order of a float32 sum shows. `opt_tot` and
# `opt_tot_mean` contain the first two.
CANCELLING = dict.fromkeys(("continuous", "table"), ("opt_pg", "opt_pg_mean", "opt_approxkl_mean"))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(DATA / "format-1-gymnasium.tar.xz", folder)
    shutil.unpack_archive(DATA / "format-1.tar.xz", folder / "atari")
    if "avx512f" not in processor_flags():  # Sums are then taken in another order.
        shutil.unpack_archive(DATA / "format-1-avx2.tar.xz", folder)
    return folder


def act_with_the_draws_of_format_1(run, monkeypatch):
    """Its saved generator gave a key for each step, from which the graph drew the noise."""
    rng = np.random.default_rng()
    rng.bit_generator.state = read_state(checkpoints(run)[-1])["ranks"][0]["rollout"]["rng"]

    def draw_noise(space, _, steps, *shape):
        keys, shape = rng.integers(2**62, size=(steps, 2)), (*shape, space.width)
        with tf.Graph().as_default(), tf.Session() as session:
            if space.kind == "continuous":
                noise = [tf.random.stateless_normal(shape, key) for key in keys]
            else:
                uniform = [tf.random.stateless_uniform(shape, key, 1e-30, 1.0) for key in keys]
                noise = -tf.log(-tf.log(tf.stack(uniform)))
            return np.array(session.run(noise))

    monkeypatch.setattr("large_scale_curiosity.runtime.rollout.draw_noise", draw_noise)


@pytest.mark.parametrize("name", ENVS)
def test_the_outputs_are_the_same(name, stored):
    agent, then = load_agent(stored / name / "run"), np.load(stored / name / "outputs.npz")
    ob = then["observations"]
    np.testing.assert_allclose(agent.get_ac_value_nlp(ob[:, 0])[1], then["values"], 2e-6, 1e-9)
    rewards = agent.calculate_loss(ob[:, :-1], ob[:, -1:], then["actions"])
    np.testing.assert_allclose(rewards, then["rewards"], 2e-6, 1e-9)


@pytest.mark.parametrize("name", ["atari", *ENVS])
def test_it_goes_on_as_its_own_release_took_it(name, stored, tmp_path, monkeypatch, capsys):
    run, continued = tmp_path / "run", stored / name / "continued"
    shutil.copytree(stored / name / "run", run)
    act_with_the_draws_of_format_1(run, monkeypatch)
    train(ENVS.get(name), resume=run, num_timesteps=len(rows(continued)) * STEPS)
    assert "cannot be brought back" not in capsys.readouterr().out
    assert helpers.episodes(run) == helpers.episodes(continued)
    for found, then in zip(rows(run), helpers.timeless(continued), strict=True):
        for column in then.keys() - CANCELLING.get(name, ()):
            if found[column] != then[column]:
                pair = float(found[column]), float(then[column])
                np.testing.assert_allclose(*pair, 2e-6, 1e-9, err_msg=column)


def test_a_stored_vector_that_the_agent_does_not_read_is_passed_over(stored, tmp_path):
    """Release 0.1.0 saved `info["velocity"]` with or without `--aux_input`."""
    shutil.copytree(stored / "continuous/run", tmp_path, dirs_exist_ok=True)
    (checkpoint,) = checkpoints(tmp_path)
    state = read_state(checkpoint)
    state["ranks"][0]["rollout"]["latest"]["vector"] = np.ones((4, 1, 3), np.float32)
    write_state(checkpoint, state)
    (checkpoint / "manifest.json").write_text(json.dumps({"format": 1, "crc32": {}}))
    train(ENVS["continuous"], resume=tmp_path, num_timesteps=2 * STEPS)
    train(ENVS["continuous"], resume=tmp_path, num_timesteps=3 * STEPS)  # Now from format 2.
    assert [row["epcount"] for row in rows(tmp_path)] == ["4", "8", "16"]
