"""Every method, policy and kind of environment trains, repeats, resumes and loads."""

import numpy as np
import pytest

from large_scale_curiosity import load_agent, train
from large_scale_curiosity.config import FEATURE_SPACES, POLICIES
from large_scale_curiosity.graph import rewards

from . import helpers
from .helpers import ATARI, MPICH, STEPS, TOY, needs, needs_mpich

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("brief_statistics")]
METHODS = rewards.method_names()
BRIEF = {"rnd": {"warm_up_steps": 20}, "patience": {"patience_epochs": 2}}
SMALL_LSTM = {"lstm1_size": 16, "lstm2_size": 8, "aux_input": 1}


def with_method(method):
    return {"method": method, **BRIEF.get(method, {})}


def check_contract(tmp_path, flags):
    """The run in two parts is also a second run of the same seed."""
    agent, whole = train(logdir=tmp_path / "whole", num_timesteps=4 * STEPS, **flags)
    train(logdir=tmp_path / "parts", num_timesteps=2 * STEPS, workers=1, **flags)
    train(flags.get("env"), resume=tmp_path / "parts", num_timesteps=4 * STEPS)
    helpers.assert_same_run(whole, tmp_path / "parts")
    assert float(helpers.rows(whole)[-1]["opt_approxkl_mean"]) > 0

    rng, spaces = np.random.default_rng(0), agent.spaces
    ob = rng.integers(2, size=(3, 5, *spaces.observation))
    sound = {"sound": rng.random((3, 4, spaces.sound))} if spaces.sound else {}
    found = []
    for each in (agent, load_agent(whole)):
        steps = [each.get_ac_value_nlp(ob[:, t]) for t in range(4)]
        actions = np.stack([step[0] for step in steps], 1)
        reward = each.calculate_loss(ob[:, :4], ob[:, 4:], actions, **sound)
        assert reward.shape == (3, 4) and np.isfinite(reward).all()
        found.append((steps, reward))
        each.close()
    np.testing.assert_equal(*found)


@pytest.mark.parametrize("method", METHODS)
def test_methods(method, tmp_path):
    check_contract(tmp_path, TOY | with_method(method))


@pytest.mark.parametrize("policy", POLICIES)
def test_policies(policy, tmp_path):
    check_contract(tmp_path, TOY | {"policy": policy} | (SMALL_LSTM if policy != "cnn" else {}))


@pytest.mark.parametrize("method", METHODS)
def test_each_method_with_every_other_option_at_once(method, tmp_path):
    flags = {
        "policy": "errorlstm",
        "feat_learning": "idf",
        "feat_sharedWpol": 1,
        "value_head": "categorical",
        "init": "orthogonal",
        "num_vf": 1 if method == "none" else 2,
        "env": TOY["env"] if method == "audio" else "tests.toys:Reach",
    }
    train(
        logdir=tmp_path, num_timesteps=3 * STEPS, **TOY | SMALL_LSTM | flags | with_method(method)
    )
    last = helpers.rows(tmp_path)[-1]
    assert float(last["opt_aux"]) != 0 and {"opt_dyn_loss", "opt_policy_dyn_loss"} & set(last)


@needs_mpich
@pytest.mark.parametrize("method", METHODS)
def test_methods_on_two_ranks(method, tmp_path):
    """The final save checks that the ranks' weights are equal."""
    flags = TOY | with_method(method) | {"logdir": tmp_path, "num_timesteps": 6 * STEPS}
    helpers.command("train", *helpers.as_flags(flags), launcher=MPICH)
    assert helpers.checkpoints(tmp_path)[-1].name == "update-00000003"


@pytest.mark.parametrize(
    "flags",
    [{"feat_learning": space} for space in FEATURE_SPACES[2:]]
    + [
        with_method("db") | {"aug": 1, "pixelNoise": 1},
        with_method("rnd") | {"env": "MontezumaRevenge"},
        with_method("audio"),
        pytest.param({"env_kind": "maze", "policy": "lstm"}, marks=needs("vizdoom")),
        pytest.param({"env_kind": "retro_multi", "method": "vdm"}, marks=needs("stable_retro")),
        pytest.param(
            {"env_kind": "retro", "env": "Airstriker-Genesis"}, marks=needs("stable_retro")
        ),
    ],
    ids=lambda flags: "-".join(map(str, flags.values())),
)
def test_on_images(flags, tmp_path):
    check_contract(tmp_path, ATARI | flags)
