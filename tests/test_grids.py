"""`curiosity reproduce`, on grids of tiny runs."""

import json
import shutil
import subprocess

import pytest

from large_scale_curiosity import train
from large_scale_curiosity.cli import main
from large_scale_curiosity.commands import reproduce
from large_scale_curiosity.commands.launch import as_flags
from large_scale_curiosity.config import Config
from large_scale_curiosity.interfaces import Actions, Spaces
from large_scale_curiosity.settings.resolve import resolve
from large_scale_curiosity.store import folder as folders

from . import helpers
from .helpers import STEPS, TOY

SMALL = TOY | {"env": "CartPole-v1", "max_episode_steps": 3}
CART_POLE = Spaces((4,), 1, Actions("discrete", (2,)))


def grid(tmp_path, **settings):
    (tmp_path / "g.yaml").write_text(f"defaults: {json.dumps(SMALL | settings)}\ngrid: {{seed: 0}}")
    return ["reproduce", str(tmp_path / "g.yaml"), "--out", str(tmp_path / "out")]


def test_yamls_false_reaches_a_run_as_the_word_that_was_written():
    assert as_flags({"wandb": False, "shuffle": False}) == ["--wandb=off", "--shuffle=False"]


def test_a_dry_run_of_one_task_trains_nothing(tmp_path):
    output = helpers.command(*grid(tmp_path, num_timesteps=1), "--dry_run", "--task", 0)
    assert "1 of 1 runs to do" in output and not (tmp_path / "out").exists()


@pytest.mark.usefixtures("brief_statistics")
def test_after_a_trial_a_grid_goes_on_to_the_default_length(tmp_path, monkeypatch):
    train(logdir=tmp_path / "out/CartPole-v1-rf-seed0", num_timesteps=STEPS, **SMALL)
    launched = []
    monkeypatch.setattr(reproduce, "_run", lambda job: launched.extend(job.command()))
    assert main(grid(tmp_path)) == 0
    assert f"--num_timesteps={Config.num_timesteps}" in launched


@pytest.mark.usefixtures("brief_statistics")
def test_a_trial_in_which_no_episode_ends_is_no_failure(tmp_path, capsys):
    flags = {"max_episode_steps": 0, "env": "MountainCar-v0", "num_timesteps": STEPS}
    train(logdir=tmp_path / "out/MountainCar-v0-rf-seed0", **SMALL | flags)
    assert main(grid(tmp_path, **flags)) == 0 and "too short" in capsys.readouterr().out


@pytest.mark.parametrize("name", reproduce._NAMED)
def test_every_named_grid_can_be_listed(name, tmp_path, capsys):
    if name == "figure2":
        pytest.importorskip("atari_py")
    assert main(["reproduce", name, "--dry_run", "--seeds", "0", "--out", str(tmp_path)]) == 0
    assert "runs to do" in capsys.readouterr().out


@pytest.mark.parametrize(("schedule", "offered"), [("linear:0.5", True), ("linear", False)])
def test_a_trials_horizon_is_offered_only_if_it_leaves_a_rate(schedule, offered, tmp_path, capsys):
    trial = resolve(SMALL | {"lr_schedule": schedule, "num_timesteps": STEPS}, spaces=CART_POLE)
    (checkpoints := tmp_path / "out/CartPole-v1-rf-seed0/checkpoints").mkdir(parents=True)
    folders.write_config(checkpoints.parent, trial, {})
    assert main(grid(tmp_path, lr_schedule=schedule, num_timesteps=2 * STEPS)) == 2
    error = capsys.readouterr().err
    assert "Choose another --out" in error and ("--schedule_steps 32" in error) == offered


@pytest.mark.slow
def test_a_trial_does_not_set_a_grids_schedules_unasked(tmp_path):
    words = grid(tmp_path, lr=1e-3, lr_schedule="linear:0.5", num_timesteps=2 * STEPS)
    helpers.command(*words, "--num_timesteps", STEPS)
    assert "run over 32 steps, and the grid's over 64" in helpers.command(*words, status=2)
    helpers.command(*words, "--schedule_steps", STEPS)
    assert helpers.column(tmp_path / "out/CartPole-v1-rf-seed0", "lr") == [1e-3, 5e-4]


@pytest.mark.slow
def test_a_grid_that_restores_goes_on_after_its_source_has(tmp_path):
    source = tmp_path / "source"
    train(logdir=source, feat_learning="idf", num_timesteps=STEPS, **SMALL)
    words = grid(tmp_path, restore=str(source), num_timesteps=STEPS, wandb=False)
    helpers.command(*words)
    train(resume=source, num_timesteps=4 * STEPS, save_minutes=0)  # Prunes the one restored.
    helpers.command(*words, "--num_timesteps", 2 * STEPS)
    assert len(helpers.rows(tmp_path / "out/CartPole-v1-idf-seed0")) == 2


@pytest.mark.slow
def test_a_grid_skips_what_is_finished_and_resumes_what_is_not(tmp_path):
    out, script = tmp_path / "it's $HOME", tmp_path / "array.sh"
    settings = json.dumps(TOY | {"env": "CartPole-v1", "num_timesteps": STEPS})
    (tmp_path / "g.yaml").write_text(f"defaults: {settings}\ngrid: {{seed: [0, 1]}}")
    words = ["reproduce", tmp_path / "g.yaml", "--out", out]
    assert "2 of 2 runs to do" in helpers.command(*words, "--slurm", script) and not out.exists()
    subprocess.run(["env", "SLURM_ARRAY_TASK_ID=1", "bash", script], check=True)
    assert "1 of 2 runs to do" in helpers.command(*words, "--dry_run")
    first = helpers.rows(out / "CartPole-v1-rf-seed1")
    output = helpers.command(*words, "--num_timesteps", 8 * STEPS)
    assert "to resume" in output and "| CartPole-v1 " in output and (out / "curves.png").exists()
    assert helpers.rows(out / "CartPole-v1-rf-seed1")[0] == first[0]
    shutil.rmtree(out / "CartPole-v1-rf-seed1/checkpoints")
    assert "0 of 2 runs to do" in helpers.command(*words, "--num_timesteps", 8 * STEPS)
    assert "cannot change" in helpers.command(*words, "--lr", 1, status=2)
