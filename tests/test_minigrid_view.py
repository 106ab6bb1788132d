"""Our way to MiniGrid's observation gives MiniGrid's own."""

import gymnasium
import numpy as np
import pytest

from large_scale_curiosity import make_env
from large_scale_curiosity.envs.minigrid_view import speed_up

from .helpers import needs

pytestmark = needs("minigrid")


def assert_same_views(make, steps):
    theirs, ours, rng = make(), make(), np.random.default_rng(0)
    speed_up(ours.unwrapped)
    ended = True
    for step, action in enumerate(rng.choice(7, steps, p=[0.1, 0.1, 0.4, 0.1, 0.1, 0.15, 0.05])):
        expected, found = (e.reset(seed=step) if ended else e.step(action) for e in (theirs, ours))
        np.testing.assert_equal(found, expected)
        assert found[0]["image"].flags.writeable
        ended = any(expected[2:4])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("KeyCorridorS3R3", {}),
        ("MultiRoomNoisyTV-N7-S4", {}),
        ("DoorKey-8x8", {"agent_view_size": 3}),
        ("FourRooms", {"agent_view_size": 11}),
        ("Dynamic-Obstacles-8x8", {}),  # Its walls are transparent.
    ],
)
def test_views_are_equal(name, arguments):
    import large_scale_curiosity.envs.minigrid_tasks  # noqa: F401

    assert_same_views(lambda: gymnasium.make(f"MiniGrid-{name}-v0", **arguments), 300)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*out of date")
def test_views_are_equal_in_every_task():
    import minigrid  # noqa: F401

    names = [name for name in gymnasium.registry if name.startswith(("MiniGrid-", "BabyAI-"))]
    assert len(names) > 100
    for name in names:
        if "WFC" not in name:  # These need other packages.
            assert_same_views(lambda name=name: gymnasium.make(name), 60)


def test_a_users_own_way_of_seeing_is_kept():
    from minigrid.core.grid import Grid
    from minigrid.envs import EmptyEnv

    class Blind(EmptyEnv):
        def gen_obs_grid(self, agent_view_size=None):
            grid, mask = super().gen_obs_grid(agent_view_size)
            return grid, ~mask

    class Hollow(Grid):
        def get(self, i, j):
            return None

    class OwnGrid(EmptyEnv):
        def _gen_grid(self, width, height):
            super()._gen_grid(width, height)
            self.grid.__class__ = Hollow

    assert_same_views(Blind, 10)
    assert_same_views(OwnGrid, 10)
    assert "gen_obs" in vars(make_env(EmptyEnv).unwrapped)
