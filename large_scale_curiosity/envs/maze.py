"""The noisy television, in ViZDoom's maze MyWayHome."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import vizdoom
from gymnasium import spaces

from .. import files
from ..config import EnvConfig
from ..interfaces import Array
from .frame_env import FRAMES_PER_STEP, FrameEnv, Step
from .positions import Position
from .shrinking import Shrinker
from .television import Television

ACTIONS = ("wait", "forward", "left", "right", "change channel")
_BUTTONS = ("MOVE_FORWARD", "TURN_LEFT", "TURN_RIGHT")
_CAMERA = ("CAMERA_POSITION_X", "CAMERA_POSITION_Y", "CAMERA_POSITION_Z", "CAMERA_ANGLE")
# On the far wall of the western room, where it shows from the middle of the maze.
_TV_ENDS, _TV_HEIGHTS = np.array([[161.0, -240.0], [161.0, -112.0]]), (16.0, 96.0)
_WATCHING = 0.05  # The share of the view that the television must fill.
_CELL = 64
_LONGEST_EPISODE = 525


class Maze(FrameEnv):
    """Eight rooms, a random start, and a reward of 1 at the goal; 525 steps at most."""

    def __init__(self, config: EnvConfig, seed: int) -> None:
        super().__init__(seed)
        self._on = config.tv
        self._game = _start_doom()
        sectors = self._game.get_state().sectors
        walls = [line for sector in sectors for line in sector.lines if line.is_blocking]
        ends = np.array([[[line.x1, line.y1], [line.x2, line.y2]] for line in walls])
        self._television = Television(_TV_ENDS, _TV_HEIGHTS, ends, config.tv)
        self._view = self._game.get_state().screen_buffer
        self._shrink = Shrinker(self._view.shape)
        self._steps = self._steps_watching = 0
        self._cells: set[tuple[int, int]] = set()
        self.action_space = spaces.Discrete(len(ACTIONS))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._game.set_seed(self.episode_seed())
        self._game.new_episode()
        self._television.change_channel(self.np_random)
        self._cells.clear()
        self._look()
        self._steps = self._steps_watching = 0
        return self._shrink(self._view), {}

    def step(self, action: int) -> Step:
        if ACTIONS[action] == "change channel":
            self._television.change_channel(self.np_random)
        pressed = [int(action == number) for number in range(1, len(_BUTTONS) + 1)]
        reward = self._game.make_action(pressed, FRAMES_PER_STEP)
        reached = self._game.is_episode_finished()
        self._steps += 1
        truncated = not reached and self._steps == _LONGEST_EPISODE
        if not (reached or truncated):
            self._look()
        summary = {"tv_share": self._steps_watching / self._steps, "cells": len(self._cells)}
        if truncated:
            self._look()  # No action follows this view, so the summary leaves it out.
        return self._shrink(self._view), reward, reached, truncated, {"summary": summary}

    def _look(self) -> None:
        state = self._game.get_state()
        x, y, z, angle = state.game_variables
        self._view, self._position = state.screen_buffer, (float(x), float(y))
        covered = self._television.draw(self._view, np.array([x, y]), z, np.radians(angle))
        self._steps_watching += covered >= _WATCHING
        self._cells.add((int(x // _CELL), int(y // _CELL)))

    def position(self) -> Position:
        return self._position

    def picture(self) -> Array:
        return np.array(self._view)

    def about(self) -> dict[str, str]:
        return {
            "emulator": f"vizdoom {vizdoom.__version__}",
            "protocol": f"{FRAMES_PER_STEP} frames a step, TV {'on' if self._on else 'off'}",
        }

    def close(self) -> None:
        self._game.close()


def _start_doom() -> Any:
    game = vizdoom.DoomGame()
    game.load_config(str(Path(vizdoom.scenarios_path, "my_way_home.cfg")))
    game.set_window_visible(False)
    game.set_episode_timeout(0)  # Doom shows nothing once it has ended an episode itself.
    game.set_living_reward(0)
    game.set_screen_format(vizdoom.ScreenFormat.RGB24)
    game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
    game.set_available_buttons([getattr(vizdoom.Button, name) for name in _BUTTONS])
    game.set_available_game_variables([getattr(vizdoom.GameVariable, name) for name in _CAMERA])
    game.set_sectors_info_enabled(True)
    game.set_doom_config_path(os.devnull)
    # Doom makes a folder wherever it starts.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        game.init()
    files.unlink_shared_memory("ViZDoom")
    return game
