"""What a run writes, and that a seed fixes it."""

import json
import os
import pty
import re
import subprocess
import sys
import termios

import numpy as np
import pandas
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from large_scale_curiosity import UsageError, train
from large_scale_curiosity.interfaces import VECTOR
from large_scale_curiosity.runtime.advantages import Advantages

from . import helpers, toys
from . import reference as ref
from .helpers import ATARI, ROOT, STEPS, TOY, rows


def test_progress_has_every_column_of_2018(atari_run):
    found = rows(atari_run.folder)
    assert set(rows(ref.DATA / "curves/seed0")[0]) < set(found[0])
    assert [int(row["timesteps"]) for row in found] == [32, 64, 96]
    assert [row["tcount"] for row in found] == ["0", "52", "52"]
    assert [row["eplen"] for row in found] == ["", "26.0", "26.0"]
    assert float(found[0]["opt_approxkl"]) < 1e-9 < float(found[0]["opt_approxkl_mean"])
    assert float(found[0]["learning_secs"]) > 0
    assert "| n_updates " in (atari_run.folder / "log.txt").read_text()


def test_monitor_files_read_as_baselines_reads_them(toy_run):
    files = sorted(toy_run.folder.glob("*monitor.csv"))
    assert [file.name for file in files] == [f"0{env}.monitor.csv" for env in range(4)]
    tables = []
    for file in files:
        with file.open() as stream:
            assert stream.read(1) == "#"
            assert json.loads(stream.readline()).keys() == {"t_start", "env_id"}
            tables.append(pandas.read_csv(stream, index_col=None))
    episodes, last = pandas.concat(tables), rows(toy_run.folder)[-1]
    assert list(episodes) == ["r", "l", "t"] and len(episodes) == int(last["epcount"]) == 16
    assert episodes.r.mean() == pytest.approx(float(last["eprew"]))
    assert (last["cues"], last["cues_total"]) == ("[0, 1]", "2")


def test_the_folder_records_versions_and_events(atari_run):
    about = yaml.safe_load((atari_run.folder / "config.yaml").read_text())["about"]
    assert about["rom_md5"] == ref.record("frames")["BreakoutNoFrameskip-v4"]["rom_md5"]
    assert about["versions"]["numpy"] == np.__version__ and "paper's" in about["frames"]
    events = EventAccumulator(str(atari_run.folder / "tb")).Reload().Scalars("opt_aux")
    logged = [float(row["opt_aux"]) for row in rows(atari_run.folder)]
    assert [event.value for event in events] == pytest.approx(logged)


def test_the_saved_configuration_repeats_the_run_whatever_the_workers(atari_run, tmp_path):
    """Through `run.py` and `OPENAI_LOGDIR`, with nothing but our own lines in the output."""
    words = [
        sys.executable,
        "run.py",
        "--config",
        atari_run.folder / "config.yaml",
        "--workers",
        "1",
    ]
    environment = os.environ | {"OPENAI_LOGDIR": str(tmp_path)}
    done = subprocess.run(words, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"^update 3: 96/96 steps, .* steps/s, score", done.stdout, re.MULTILINE)
    helpers.assert_same_run(atari_run.folder, tmp_path)


def test_another_seed_is_another_run(toy_run, tmp_path):
    train(logdir=tmp_path, num_timesteps=1, seed=1, **TOY)
    assert helpers.timeless(tmp_path)[0]["opt_vf"] != helpers.timeless(toy_run.folder)[0]["opt_vf"]


def test_a_run_is_never_overwritten(toy_run, tmp_path):
    (tmp_path / "progress.csv").write_text("theirs")
    for folder, message in [(toy_run.folder, "already holds a run"), (tmp_path, "write over")]:
        with pytest.raises(UsageError, match=message):
            train(logdir=folder, **TOY)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


@pytest.mark.usefixtures("brief_statistics")
def test_a_homemade_environment_trains_is_filmed_and_resumes(tmp_path, capsys):
    env = "tests.toys:Homemade-v0"
    train(logdir=tmp_path, num_timesteps=STEPS, video_every=STEPS, **TOY | {"env": env})
    train(env, resume=tmp_path, num_timesteps=2 * STEPS, video_every=0)
    assert "cannot be brought back" not in capsys.readouterr().out
    assert -50 < float(rows(tmp_path)[-1]["eprew"]) < -1  # Ten squares of about 1.
    assert len(list(tmp_path.glob("videos/*.mp4"))) == 1


@pytest.mark.slow
def test_a_vector_key_is_checked_and_restored(tmp_path):
    flags = TOY | {"env": "tests.toys:Homemade", "num_timesteps": 1}
    with pytest.raises(UsageError, match="--vector_key positon needs"):
        train(logdir=tmp_path / "a", aux_input=1, vector_key="positon", **flags)
    train(logdir=tmp_path / "a", aux_input=1, vector_key="position", **flags)
    agent, _ = train(logdir=tmp_path / "b", restore=tmp_path / "a", **flags)
    assert agent.spaces.info[VECTOR].shape == (2,)


def test_a_lambda_trains_into_a_new_folder_under_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    length, flags = 3, TOY | {"env": lambda: toys.Cue(length), "exp_name": "../../up"}
    agent, folder = train(num_timesteps=STEPS, nsegs_per_env=2, nlumps=3, lambda_=0.5, **flags)
    assert folder.resolve().parent == tmp_path / "runs" and rows(folder)[0]["eplen"] == "3.0"
    assert agent.get_ac_value_nlp(np.eye(2))[0].shape == (2,)
    with pytest.raises(UsageError, match="Give it again"):
        train(resume=folder)
    train(flags["env"], resume=folder, num_timesteps=4 * STEPS)
    assert len(rows(folder)) == 2


def test_schedules_follow_the_steps(tmp_path):
    schedules = {
        "lr_schedule": "linear",
        "ent_schedule": "linear:0.5",
        "int_schedule": "middle_drop",
        "lr": 1e-4,
        "ent_coeff": 1e-3,
    }
    horizon = {"schedule_steps": 2 * STEPS, "save_period": 1, "save_freq": 2 * STEPS}
    train(logdir=tmp_path, num_timesteps=3 * STEPS, **schedules, **horizon, **TOY)
    before = helpers.weights(tmp_path / "model_1")["pol/pol/pd/kernel"]
    found = [
        [float(row[name]) for name in ("lr", "ent_coeff", "int_coeff")] for row in rows(tmp_path)
    ]
    np.testing.assert_allclose(found, [[1e-4, 1e-3, 1], [5e-5, 7.5e-4, 0.075], [0, 5e-4, 0.075]])
    np.testing.assert_array_equal(helpers.weights(tmp_path)["pol/pol/pd/kernel"], before)


@pytest.mark.slow
def test_evaluation_videos_and_profiling_leave_the_run_as_it_was(atari_run, tmp_path):
    extras = {"eval_every": 64, "eval_episodes": 3, "video_every": 64, "profile": 1}
    train(logdir=tmp_path, feat_learning="idf", num_timesteps=3 * STEPS, **extras, **ATARI)
    np.testing.assert_equal(helpers.weights(tmp_path), helpers.weights(atari_run.folder))
    assert [row["eval_eplen"] for row in rows(tmp_path)] == ["", "26.0", ""]
    assert [file.name for file in (tmp_path / "videos").iterdir()] == ["step-000000000064.mp4"]
    names = {
        event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    }
    assert {"emulation", "learning", "ResourceApplyAdam"} <= names


@pytest.mark.slow
def test_a_terminal_gets_a_bar(tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    words = helpers.as_flags(TOY | {"num_timesteps": 2 * STEPS, "logdir": tmp_path})
    subprocess.run([sys.executable, "run.py", *words], cwd=ROOT, stdout=theirs, check=True)
    shown = os.read(ours, 100_000).decode()
    assert "device" in shown and re.search(r"\r100%\|.*64/64 steps.*left", shown)


def test_importing_and_loading_leave_tensorflow_as_it_was(toy_run):
    script = f"""
import tensorflow as tf, large_scale_curiosity
large_scale_curiosity.load_agent({str(toy_run.folder)!r})
assert tf.executing_eagerly() and not tf.compat.v1.get_default_graph().get_operations()
assert "tensorflow_probability" not in __import__("sys").modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.parametrize("sign", [1, -1])
def test_ppo_learns_a_toy_and_unlearns_it_if_the_advantage_is_flipped(sign, tmp_path, monkeypatch):
    add_to = Advantages.add_to

    def with_sign(self, batch, *rest):
        log = add_to(self, batch, *rest)
        batch.advantages *= sign
        return log

    monkeypatch.setattr(Advantages, "add_to", with_sign)
    size = {"envs_per_process": 16, "nsteps_per_seg": 20, "nminibatches": 2, "gamma": 0.5}
    train("tests.toys:Cue", logdir=tmp_path, method="none", num_timesteps=20 * 320, **size)
    score = float(rows(tmp_path)[-1]["eprew_recent"])
    assert score > 9 if sign > 0 else score < 1
