"""MiniGrid's own observation, found by visiting only the cells that the agent sees.

MiniGrid copies and turns the whole square first, which is most of the time of its step.
"""

import functools
from typing import Any

import numpy as np

_FORWARD = ((1, 0), (0, 1), (-1, 0), (0, -1))
_MAKE_THE_VIEW = ("gen_obs", "gen_obs_grid", "get_view_exts")


def speed_up(simulator: Any) -> None:
    """Replaces `gen_obs`, unless this is no MiniGrid or has its own way of seeing."""
    methods = (getattr(simulator, name, None) for name in _MAKE_THE_VIEW)
    if all(getattr(method, "__module__", "") == "minigrid.minigrid_env" for method in methods):
        simulator.gen_obs = _View(simulator)


class _View:
    def __init__(self, env: Any) -> None:
        from minigrid.core.grid import Grid
        from minigrid.core.world_object import Wall

        self._env, self._grid_type, self._outside = env, Grid, Wall()
        self._empty = tuple(Grid(3, 3).encode()[0, 0].tolist())

    def __call__(self) -> Any:
        env, outside, empty = self._env, self._outside, self._empty
        grid, size, clear = env.grid, env.agent_view_size, env.see_through_walls
        if type(grid) is not self._grid_type or "get" in vars(grid):
            return type(env).gen_obs(env)
        things, width, height = grid.grid, grid.width, grid.height
        left, top = map(int, env.agent_pos)
        cells, own = _cells(size, env.agent_dir)
        image, seen, queue = bytearray(3 * size * size), {own}, [own]
        for cell in queue:
            place, across, down, revealed = cells[cell]
            x, y = left + across, top + down
            thing = things[y * width + x] if 0 <= x < width and 0 <= y < height else outside
            image[place] = empty if thing is None else thing.encode()
            if thing is None or clear or thing.see_behind():
                queue += revealed - seen
                seen |= revealed
        image[cells[own][0]] = env.carrying.encode() if env.carrying else empty
        array = np.ndarray((size, size, 3), np.uint8, image)
        return {"image": array, "direction": env.agent_dir, "mission": env.mission}


@functools.cache
def _cells(size: int, heading: int) -> tuple[list[tuple[slice, int, int, frozenset[int]]], int]:
    """The view's cells, and the number of the agent's own, in the middle of the last row.

    Each has its bytes in the image, its offset on the map, and the cells that it reveals if it is
    transparent: the two beside it and the three beyond it.
    """
    (ahead_x, ahead_y), side, cells = _FORWARD[heading], range(size), []
    for cell, (column, row) in enumerate(np.ndindex(size, size)):
        ahead, right = size - 1 - row, column - size // 2
        near = [(i, j) for i in (column - 1, column, column + 1) for j in (row - 1, row)]
        revealed = frozenset(i * size + j for i, j in near if i in side and j in side)
        offset = ahead * ahead_x - right * ahead_y, ahead * ahead_y + right * ahead_x
        cells.append((slice(3 * cell, 3 * cell + 3), *offset, revealed))
    return cells, size // 2 * size + size - 1
