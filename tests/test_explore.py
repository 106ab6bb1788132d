"""The record of where an agent went, and `curiosity explore`."""

import csv
from collections import Counter

import gymnasium
import numpy as np
import pytest
from PIL import Image

from large_scale_curiosity import UsageError, explore, surprises, train
from large_scale_curiosity.cli import main
from large_scale_curiosity.envs.episodes import RecordedEnv
from large_scale_curiosity.envs.make import EnvSpec
from large_scale_curiosity.maths.visits import MOST_CELLS, MOST_PERIODS, Visits, on_one_grid
from large_scale_curiosity.reports.maps import Traveller, draw_visits
from large_scale_curiosity.settings.resolve import resolve
from large_scale_curiosity.store.checkpoints import Checkpoints

from . import helpers
from .helpers import STEPS, TOY, needs
from .toys import Cue

pytestmark = pytest.mark.usefixtures("brief_statistics")


@pytest.mark.parametrize("seed", range(12))
def test_visits_are_a_histogram_of_bounded_size(seed):
    rng = np.random.default_rng(seed)
    updates, size = rng.integers(1, 90), rng.choice([1, 50, 2000])
    walk = rng.normal(size=(updates * size, 2)).cumsum(0) * 10.0 ** rng.integers(-6, 6, 2)
    walk = (np.round(walk) if seed % 3 == 0 else walk) + rng.integers(-1000, 1000)
    walk[1:][rng.random(len(walk) - 1) < 0.1] = np.nan
    visits = Visits()
    for number, positions in enumerate(np.split(walk, updates), 1):
        visits = Visits(**visits.added(positions, number * size).get_state())
    visits = visits.settled()
    assert (np.ptp(visits.cells, 0) <= MOST_CELLS + 1).all()
    spans = visits.spans(99)
    assert len(spans) <= MOST_PERIODS and spans[-1][1] == len(walk)
    assert (visits.exponents >= 0).all() or seed % 3
    cells, firsts = np.floor(walk / 2.0**visits.exponents), {}
    for first, last, where, counts in spans:
        wanted = Counter(tuple(cell) for cell in cells[first:last] if not np.isnan(cell[0]))
        assert dict(zip(map(tuple, where), counts, strict=True)) == wanted
    for step in np.flatnonzero(~np.isnan(cells[:, 0])):
        firsts.setdefault(tuple(cells[step]), (step // size + 1) * size)
    steps, found = visits.coverage()
    assert list(found) == [np.sum(np.array([*firsts.values()]) <= step) for step in steps]


def test_runs_far_apart_share_a_small_grid():
    runs = on_one_grid([Visits().added(np.full((3, 2), place), 3) for place in (0.5, 0.7)])
    assert 30 < np.ptp([run.cells[0, 0] for run in runs]) <= MOST_CELLS + 1


def visits_of(folder):
    state = Checkpoints.read(helpers.checkpoints(folder)[-1])
    return Visits(**state["visits"]).settled()


class Stairs(Cue):
    def info(self, action):
        return {"position": np.array([self.steps, -2 * self.steps, 99]), "agent_pos": np.zeros(3)}


@pytest.mark.parametrize(
    "env", [Stairs, lambda: gymnasium.vector.SyncVectorEnv([Stairs] * 2)], ids=["one", "batch"]
)
def test_a_position_in_info(env, tmp_path):
    train(**TOY | {"env": env}, method="none", logdir=tmp_path, num_timesteps=1)
    (_, _, cells, counts), *_ = visits_of(tmp_path).spans(1)
    assert cells.tolist() == [[n, -2 * n] for n in range(1, 9)] and (counts == 4).all()


def test_visits_survive_a_resume_and_are_drawn(tmp_path):
    flags = TOY | {"env": "MountainCar-v0", "method": "none"}
    train(logdir=tmp_path / "whole", num_timesteps=5 * STEPS, **flags)
    train(logdir=tmp_path / "parts", num_timesteps=2 * STEPS, **flags)
    train(resume=tmp_path / "parts", num_timesteps=5 * STEPS)
    whole, parts = (visits_of(tmp_path / name) for name in ("whole", "parts"))
    np.testing.assert_equal(whole.get_state(), parts.get_state())
    figure = explore(tmp_path, tmp_path / "map.png")
    assert sum(len(axes.images) for axes in figure.axes) == 8
    left, right, low, high = figure.axes[0].images[0].get_extent()
    assert -0.7 < left < right < -0.3 and -0.02 < low < 0 < high < 0.02


@pytest.mark.parametrize("most", [2, 30, 3000])
def test_the_colour_bar_reads_in_plain_numbers(most):
    visits = Visits().added(np.array([[0.0, 0.0]] + [[1.0, 1.0]] * most), most + 1).settled()
    figure = draw_visits("task", [Traveller("PPO", 0, visits)])
    figure.draw_without_rendering()
    (bar,) = (axes for axes in figure.axes if axes.get_ylabel() == "Share of steps")
    labels = [label for label in bar.get_yticklabels(which="both") if label.get_text()]
    assert 2 <= len(labels) <= 25
    for label in labels:
        assert float(label.get_text()) == pytest.approx(label.get_position()[1])


@pytest.mark.parametrize(
    ("flags", "action", "moves"),
    [
        pytest.param({"env": "MiniGrid-Empty-8x8-v0"}, 2, (1, 0), marks=needs("minigrid")),
        pytest.param({"env": "envpool:MiniGrid-Empty-8x8-v0"}, 2, (1, 0), marks=needs("envpool")),
        ({"env": "MontezumaRevenge"}, 5, (0, -1)),  # Down the first ladder.
        pytest.param({"env_kind": "maze"}, 1, None, marks=[needs("vizdoom"), pytest.mark.slow]),
    ],
    ids=["minigrid", "envpool", "montezuma", "maze"],
)
def test_positions_that_need_no_set_up(flags, action, moves):
    env, path = RecordedEnv(EnvSpec(resolve(flags)), 0, 0), []
    for _ in range(5):
        env.step(action)
        path.append(env.position())
    env.close()
    change = np.sign(np.subtract(path[-1], path[0]))
    assert tuple(change) == moves if moves else np.isfinite(change).all() and change.any()


def test_a_run_without_positions_says_so(atari_run):
    with pytest.raises(UsageError, match="recorded no positions"):
        explore(atari_run.folder)


def test_surprises(atari_run, tmp_path):
    files = ["--surprises", tmp_path / "s.png", "--bonuses", tmp_path / "b.csv"]
    assert main(list(map(str, ["explore", atari_run.folder, "--steps", 60, *files]))) == 0
    rows = list(csv.DictReader((tmp_path / "b.csv").read_text().splitlines()))
    assert [row["episode"] for row in rows] == ["0"] * 26 + ["1"] * 26 + ["2"] * 8
    assert Image.open(tmp_path / "s.png").width == 1500
    found = surprises(atari_run.folder, steps=60)["bonus"]
    assert found.min() > 0 and found.tolist() == [float(row["bonus"]) for row in rows]
