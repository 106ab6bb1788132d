"""Every entry of every registry trains, repeats, resumes, loads and is filmed."""

import json
import subprocess
import sys

import numpy as np
import pytest
from gymnasium import spaces

from large_scale_curiosity import load_agent, make_bonus, train
from large_scale_curiosity.cli import main
from large_scale_curiosity.graph.encoders import ENCODERS
from large_scale_curiosity.graph.features import FEATURE_SPACES
from large_scale_curiosity.graph.policies import POLICIES
from large_scale_curiosity.graph.rewards import METHODS

from . import helpers
from .helpers import ATARI, MPICH, STEPS, TOY, column, needs, needs_mpich

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("brief_statistics", "plug_ins")]
# An epoch of patience is one step here, and its bonus can be 0 until g has had many.
BRIEF = {"rnd": {"warm_up_steps": 20}, "patience": {"patience_epochs": 300}}
SMALL = {"width": 32, "feature_size": 16}
SMALL_LSTM = {"lstm1_size": 16, "lstm2_size": 8, "aux_input": 1}


@pytest.fixture(autouse=True)
def brief_warm_up(monkeypatch):
    monkeypatch.setattr("large_scale_curiosity.graph.rewards.lbs.RANDOM_STEPS", 30)


def with_method(method):
    return {"method": method, **BRIEF.get(method, {})}


def check_contract(tmp_path, flags):
    """The run in two parts is also a second run of the same seed, and is filmed on the way."""
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    flags = {"nepochs": 2, "workers": 1} | flags
    agent, _ = train(logdir=whole, num_timesteps=4 * STEPS, **flags)
    train(logdir=parts, num_timesteps=2 * STEPS, video_every=2 * STEPS, **flags)
    train(flags.get("env"), resume=parts, num_timesteps=4 * STEPS, video_every=0)
    helpers.assert_same_run(whole, parts)
    assert column(whole, "opt_approxkl_mean")[-1] > 0 and len(list(parts.glob("videos/*"))) == 1
    # Training sees the policy that acted, with the state that it had.
    assert max(column(whole, "opt_approxkl")) < 1e-9

    rng, spaces = np.random.default_rng(0), agent.spaces
    ob = rng.integers(2, size=(3, 5, *spaces.observation))
    info = {name: rng.random((3, 4, *entry.shape)) for name, entry in spaces.info.items()}
    found = []
    for each in (agent, load_agent(whole)):
        steps = [each.get_ac_value_nlp(ob[:, t]) for t in range(4)]
        actions = np.stack([step[0] for step in steps], 1)
        reward = each.calculate_loss(ob[:, :4], ob[:, 4:], actions, **info)
        assert reward.shape == (3, 4) and np.isfinite(reward).all()
        assert reward.any() != (agent.config.method == "none")
        found.append((steps, reward))
        each.close()
    np.testing.assert_equal(*found)
    return whole


@pytest.mark.parametrize("method", [*METHODS.names(), "feature_change"])
def test_methods(method, tmp_path):
    check_contract(tmp_path, TOY | with_method(method))


@pytest.mark.parametrize("policy", POLICIES.names())
def test_policies(policy, tmp_path):
    own = SMALL_LSTM if POLICIES[policy].recurrent else {"aux_input": 1}
    check_contract(tmp_path, TOY | {"policy": policy} | own)


@pytest.mark.parametrize("space", FEATURE_SPACES.names())
def test_feature_spaces(space, tmp_path):
    folder = check_contract(tmp_path, ATARI | SMALL | {"feat_learning": space})
    assert any(column(folder, "opt_aux")) == bool(FEATURE_SPACES[space].loss)


@pytest.mark.parametrize("encoder", ENCODERS.names())
def test_encoders(encoder, tmp_path):
    check_contract(tmp_path, ATARI | SMALL | {"encoder": encoder, "feat_learning": "idf"})


def test_installed_networks(tmp_path, capsys):
    """The manual's encoder, feature space and policy, through their entry points."""
    flags = {"encoder": "deep", "deep_blocks": 1, "feat_learning": "autoencoder", "policy": "elman"}
    folder = check_contract(tmp_path, TOY | flags)
    errors = column(folder, "opt_aux_mean")
    assert errors[-1] < 0.8 * errors[0] and "policy_elman/u" in helpers.weights(folder)
    assert "--deep_blocks" in helpers.command("train", "--help")
    (tmp_path / "g.yaml").write_text(f"defaults: {json.dumps(flags)}\ngrid: {{seed: [0, 1]}}")
    assert main(["reproduce", str(tmp_path / "g.yaml"), "--dry_run"]) == 0
    assert "2 of 2 runs to do." in capsys.readouterr().out


@pytest.mark.parametrize("method", METHODS.names())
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
def test_methods_on_two_ranks(tmp_path):
    """Every update checks that the ranks' weights are equal. One launch serves all methods."""
    size = TOY | {"num_timesteps": 6 * STEPS, "workers": 1}
    runs = [size | with_method(m) | {"logdir": str(tmp_path / m)} for m in METHODS.names()]
    script = f"""
from large_scale_curiosity import train
from large_scale_curiosity.envs import probe
probe.RANDOM_STEPS = 300
for flags in {runs!r}:
    train(**flags).agent.close()
"""
    subprocess.run([*map(str, MPICH), sys.executable, "-c", script], cwd=helpers.ROOT, check=True)
    for flags in runs:
        assert helpers.checkpoints(flags["logdir"])[-1].name == "update-00000003"


@pytest.mark.parametrize("method", "icm ride noveld e3b ngu re3 lbs ama count".split())
def test_on_colour_images_with_continuous_actions(method):
    """The bonus alone, which the other tests show to be the one that trains."""
    pictures, steering = spaces.Box(0, 255, (16, 16, 3), np.uint8), spaces.Box(-1, 1, (2,))
    bonus, rng = make_bonus(method, pictures, steering, 2, **SMALL), np.random.default_rng(0)
    seen = rng.integers(256, size=(2, 5, 16, 16, 3), dtype=np.uint8)
    steps = seen[:, :-1], rng.random((2, 4, 2)), seen[:, 1:], np.eye(2, 4)
    assert np.isfinite(list(bonus.update(*steps).values())).all()
    found = bonus.reward(*steps)
    assert np.isfinite(found).all() and found.any()


@pytest.mark.parametrize(
    "flags",
    [
        with_method("lbs") | {"episodic": "ellipse"},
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
    check_contract(tmp_path, ATARI | SMALL | flags)
