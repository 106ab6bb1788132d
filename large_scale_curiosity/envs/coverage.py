"""MountainCar as a test of exploration: how much of its state space does an agent reach?"""

from typing import Any

import gymnasium
from gymnasium.envs.classic_control import MountainCarEnv

_SIDE = 20


class MountainCarCoverage(MountainCarEnv):
    """It pays nothing. Its summary has the visited cells of a 20×20 grid of its observations."""

    def reset(self, **arguments: Any) -> Any:
        self._cells: set[tuple[int, ...]] = set()
        return super().reset(**arguments)

    def step(self, action: Any) -> Any:
        state, _, terminated, truncated, _ = super().step(action)
        cell = _SIDE * (state - self.low) // (self.high - self.low)
        self._cells.add(tuple(min(int(place), _SIDE - 1) for place in cell))
        return state, 0.0, terminated, truncated, {"summary": {"cells": self._cells}}


gymnasium.register(
    "MountainCarCoverage-v0", f"{__name__}:MountainCarCoverage", max_episode_steps=200
)
