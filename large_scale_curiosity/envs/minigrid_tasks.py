"""The mazes of the papers on exploration that MiniGrid does not register. Importing adds them."""

from typing import Any

import gymnasium
from minigrid.core.constants import COLOR_NAMES
from minigrid.core.world_object import Ball, Wall
from minigrid.envs import MultiRoomEnv

SIZES = ((7, 4), (10, 4), (7, 8), (10, 6), (10, 10), (12, 10))
"""The number of rooms, and the most cells along a room's side, with its walls."""


class Television(Ball):
    """A ball that is set in a wall."""

    def can_pickup(self) -> bool:
        return False

    def see_behind(self) -> bool:
        return False


class NoisyTelevision(MultiRoomEnv):
    """The action `drop` gives a ball in the first room a random colour.

    It takes the place of a piece of wall, so the maze is the one that the seed gives without it.
    `tv_share` is the share of an episode's steps that changed it while it was in view.
    """

    def _gen_grid(self, width: int, height: int) -> None:
        super()._gen_grid(width, height)
        (left, top), (across, down) = self.rooms[0].top, self.rooms[0].size
        right, bottom = left + across - 1, top + down - 1
        sides = [(x, y) for x in range(left + 1, right) for y in (top, bottom)]
        sides += [(x, y) for x in (left, right) for y in range(top + 1, bottom)]
        walls = [cell for cell in sides if isinstance(self.grid.get(*cell), Wall)]
        self._television, self._watched = Television(self._rand_elem(COLOR_NAMES)), 0
        self._cell = self._rand_elem(walls)
        self.put_obj(self._television, *self._cell)

    def step(self, action: Any) -> Any:
        if zaps := action == self.actions.drop:
            self._television.color = self._rand_elem(COLOR_NAMES)
        observation, reward, terminated, truncated, info = super().step(action)
        if zaps and (place := self.relative_coords(*self._cell)):
            self._watched += bool(observation["image"][place][0] == self._television.encode()[0])
        summary = {"tv_share": self._watched / self.step_count}
        return observation, reward, terminated, truncated, info | {"summary": summary}


def _register() -> None:
    """Adds `MiniGrid-MultiRoom-N7-S4-v0`, `MiniGrid-MultiRoomNoisyTV-N7-S4-v0` and so on."""
    makers = {"": "minigrid.envs:MultiRoomEnv", "NoisyTV": f"{__name__}:NoisyTelevision"}
    for rooms, side in SIZES:
        arguments = {"minNumRooms": rooms, "maxNumRooms": rooms, "maxRoomSize": side}
        for form, maker in makers.items():
            name = f"MiniGrid-MultiRoom{form}-N{rooms}-S{side}-v0"
            if name not in gymnasium.registry:
                gymnasium.register(name, maker, kwargs=arguments)


_register()
