"""What `plot` computes from logs, ours and other programs', and how it shows that."""

import argparse
import functools
import json

import gymnasium
import numpy as np
import pytest
from scipy import stats

from large_scale_curiosity import UsageError, plot, read_log, train
from large_scale_curiosity.cli import main
from large_scale_curiosity.envs.identity import function_of
from large_scale_curiosity.reports.curves import Curve, across_tasks

from .helpers import TOY
from .test_reports import fake_run


def run(folder, scores, episodes=100, **flags):
    """A run of ours, with a score for each update, of so many episodes."""
    fake_run(folder, 0, **{"env": "CartPole-v1"} | flags)
    counts = np.broadcast_to(episodes, len(scores)).cumsum()
    lines = [f"{100 * (n + 1)},{score},{counts[n]}" for n, score in enumerate(scores)]
    (folder / "progress.csv").write_text("\n".join(["timesteps,eprew_recent,epcount", *lines]))


def drawn(result):
    return [line.get_ydata() for axes in result.figure.axes for line in axes.lines]


def test_a_short_run_is_scored_by_its_end(tmp_path):
    run(tmp_path / "late", [0.1] * 20 + [0.94] * 10, method="none")
    run(tmp_path / "early", [0.86] * 30, method="rnd")
    assert plot(tmp_path).scores == {
        "CartPole-v1": {"PPO": pytest.approx([0.94]), "RND": pytest.approx([0.86])}
    }


def test_each_episode_counts_the_same(tmp_path):
    """Four rollouts end one success each, and then a hundred episodes time out together."""
    run(tmp_path / "a", [1, 1, 1, 1, 0] * 20, [1, 1, 1, 1, 100] * 20)
    result = plot(tmp_path)
    assert result.scores["CartPole-v1"]["Random features"] == pytest.approx([4 / 104])
    assert drawn(result)[0].max() < 0.08
    assert plot(tmp_path, paper=True).scores["CartPole-v1"]["Random features"] == [0.8]


def test_an_update_without_episodes_adds_nothing(tmp_path):
    run(tmp_path / "a", [0, 9, 9, 9, 3], [1, 1, 0, 0, 2])
    assert plot(tmp_path, last=4).scores["CartPole-v1"]["Random features"] == [5]


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_smoothing_draws_only_scores_that_can_be(seed, paper):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 300)
    updates, y = np.sort(rng.choice(400, count, False)), 500.0 * (rng.random(count) < 0.5)
    curve = Curve("", "", updates, y, updates, episodes=rng.integers(1, 50, count))
    smooth = curve.smoothed(rng.random(), paper)
    assert smooth.min() >= 0 and smooth.max() <= 500 and 0 <= curve.final_score(None, paper) <= 500


def test_the_moving_mean_is_that_of_its_episodes():
    rng = np.random.default_rng(0)
    y, episodes, updates = rng.random(100), rng.integers(50, 90, 100), np.arange(100)
    found = Curve("", "", updates, y, updates, episodes=episodes).smoothed(0.1)
    assert found[40] == pytest.approx(np.average(y[35:46], weights=episodes[35:46]))


@pytest.mark.usefixtures("brief_statistics")
def test_two_functions_are_two_tasks(tmp_path):
    makers = [lambda: gymnasium.make("CartPole-v1"), lambda: gymnasium.make("MountainCar-v0")]
    flags = TOY | {"method": "none", "num_timesteps": 1, "max_episode_steps": 3}
    for seed, maker in enumerate([*makers, makers[0]]):
        train(**flags | {"env": maker}, seed=seed, logdir=tmp_path / str(seed))
    found = {task: len(methods["PPO"]) for task, methods in plot(tmp_path).scores.items()}
    assert found == {"CartPole-v1": 2, "MountainCar-v0": 1}
    log = read_log(tmp_path / "1")
    assert log["eprew"] == [-4] and log["timesteps"].dtype == float


def test_a_function_is_known_by_its_code_and_values_but_not_its_seed():
    def holding(g, seed):
        return lambda: gymnasium.make("Pendulum-v1", g=g).reset(seed=seed)

    def reading(flags):
        return lambda: (flags.size, flags.seed)

    others = [lambda: dict(size=1), lambda: dict(size=2), functools.partial(dict, size=2)]  # noqa: C408
    others += [
        lambda: range(0, 10),
        lambda: range(0, 20),
        holding(np.int64(3), 0),
        holding(np.int64(4), 0),
    ]
    others += [reading(argparse.Namespace(size=size, seed=0)) for size in (1, 2)]
    names = list(map(function_of, [holding(1, 0), holding(2, 0), *others]))
    assert function_of(reading(argparse.Namespace(size=2, seed=7))) == names[-1]
    assert len(set(names)) == 11 and function_of(holding(1, 5)) == names[0] and "g=1" in names[0]


@pytest.mark.parametrize(("env", "length"), [("FrozenLake-v1", 5120), ("Pong", 4 * 5120)])
def test_a_forks_steps_are_frames_only_in_atari(tmp_path, env, length):
    rows = [f"{n},5120,10,0.5" for n in range(1, 11)]
    (tmp_path / "progress.csv").write_text("\n".join(["n_updates,tps,ups,eprew_recent", *rows]))
    assert f",{length},0.5" in plot(tmp_path, env=env).table("csv")


def test_other_programs_logs_are_read_or_named(tmp_path, capsys):
    def monitor(start, *episodes):
        header = json.dumps({"t_start": start, "env_id": "CartPole-v1"})
        return "\n".join([f"#{header}", "r,l,t", *episodes, ""])

    files = {
        "ppo_1/progress.csv": "rollout/ep_rew_mean,time/total_timesteps\n,10\n4,20\n",
        "ppo_2/progress.csv": "rollout/ep_rew_mean,time/total_timesteps\n6,20\n",
        "ppo2/progress.csv": "eplenmean,eprewmean,misc/total_timesteps\n9,7,30\n",
        "ppo2/config.yaml": "!!python/object:a.B {}",
        "a2c/0.monitor.csv": monitor(100, "1,10,1", "8,10,5"),
        "a2c/1.monitor.csv": "sep=,\n" + monitor(90, "2,10,9", "nan,5,10"),
        "notes/progress.csv": "day,pages\n1,2\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    run(tmp_path / "ours", [3])
    scores = plot(tmp_path, env="CartPole-v1").scores["CartPole-v1"]
    assert {name: list(found) for name, found in scores.items()} == {
        "Random features": [3],
        "a2c (monitor files)": [8],
        "ppo (Stable-Baselines3)": [4, 6],
        "ppo2 (Baselines)": [7],
    }
    assert "CartPole-v1,a2c (monitor files),1,35," in plot(tmp_path / "a2c").table("csv")
    assert f"Left out: {tmp_path / 'notes/progress.csv'}" in capsys.readouterr().err


def test_other_programs_runs_are_seeds_only_if_their_paths_say_so(tmp_path):
    folders = "ppo/CartPole-v1_1 ppo/CartPole-v1_2 dqn/CartPole-v1_1 MountainCar-v0/seed0/PPO_1"
    for (
        name
    ) in f"{folders} MountainCar-v0/seed1/PPO_1 PPO-Acrobot-v1_64 PPO-Acrobot-v1_256".split():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "progress.csv").write_text("timesteps,eprew_recent,epcount\n1,2,\n")
    found = {
        (task, method.removesuffix(" (2018 program)")): len(scores)
        for task, methods in plot(tmp_path).scores.items()
        for method, scores in methods.items()
    }
    assert found == {
        ("CartPole-v1", "ppo"): 2,
        ("CartPole-v1", "dqn"): 1,
        ("MountainCar-v0", "PPO"): 2,
        ("Acrobot-v1", "PPO-64"): 1,
        ("Acrobot-v1", "PPO-256"): 1,
    }


@pytest.fixture
def study(tmp_path):
    for env, best in [("CartPole-v1", 500), ("Acrobot-v1", 10)]:
        for method, share in [("none", 0), ("noveld", 0.9)]:
            for seed in range(2):
                score = best * (share + 0.1 * seed)
                run(
                    tmp_path / f"{env}{method}{seed}", [0, score], env=env, method=method, seed=seed
                )
    run(tmp_path / "more", [0, 5], env="Acrobot-v1", method="rnd", episodic="ellipse")
    return tmp_path


def test_the_table(study):
    rows = [[c.strip() for c in line.split("|")[1:-1]] for line in plot(study).table().splitlines()]
    assert rows[:1] + rows[2:] == [
        ["Task", "Length", "PPO", "NovelD", "RND × ellipse"],
        ["Acrobot-v1", "200 steps", "0.500 ± 0.500 (2)", "9.50 ± 0.50 (2)", "5.00 (1)"],
        ["CartPole-v1", "200 steps", "25.0 ± 25.0 (2)", "475 ± 25 (2)", ""],
        ["Normalised IQM", "", "0.05 [0.00, 0.10]", "0.95 [0.90, 1.00]", ""],
    ]
    assert r"475 $\pm$ 25" in plot(study).table("latex")
    bounds = {"CartPole-v1": (0, 5000), "Acrobot-v1": (0, 100)}
    assert "IQM,NovelD,,,,,,0.095,0.09,0.1" in plot(study, bounds=bounds).table("csv")


def test_the_interquartile_mean_across_tasks_draws_within_each():
    scores = np.random.default_rng(0).random((4, 5)) + np.arange(4)[:, None] * 10
    mean, low, high = across_tasks(list(scores))
    assert mean == pytest.approx(stats.trim_mean(scores, 0.25, None))
    assert low < mean < high and high - low < 1  # Drawing among all runs would give about 10.
    assert across_tasks([np.zeros(2), np.ones(6)])[0] == 0.5


def test_the_interquartile_mean_and_its_interval_are_rliables():
    """From rliable 1.2.0's `get_interval_estimates`, whose own draws move each end by 0.003."""
    scores = np.random.default_rng(0).lognormal(np.linspace(-1, 1, 6)[:, None], 0.4, (6, 5))
    mean, *interval = across_tasks(list(scores))
    assert mean == pytest.approx(1.05152018)
    assert interval == pytest.approx([0.928, 1.192], abs=0.005)


def test_the_figure(study):
    labels = {"NovelD": "Ours", "Acrobot-v1": "Arm"}
    figure = plot(study, study / "f.pdf", title="$T", size=(6, 3), labels=labels).figure
    assert b"/FontFile2" in (content := (study / "f.pdf").read_bytes()) and b"Type3" not in content
    assert [(axes.get_title(), axes.get_ylabel()) for axes in figure.axes] == [
        ("Arm", "Episode return"),
        ("CartPole-v1", "Episode return"),
    ]
    (legend,) = figure.legends
    assert [text.get_text() for text in legend.texts] == ["PPO", "Ours", "RND × ellipse"]
    figure.draw_without_rendering()
    assert not any(legend.get_window_extent().overlaps(axes.bbox) for axes in figure.axes)
    arm, pole = ([line.get_color() for line in axes.lines] for axes in figure.axes)
    assert arm[:2] == pole and len(set(arm)) == 3 and tuple(figure.get_size_inches()) == (6, 3)
    with pytest.raises(UsageError, match="would average them"):
        plot(study, labels={"NovelD": "PPO"})
    assert main(["plot", str(study), "--label", "Noveld", "x"]) == 2
