"""The form to which every kind of environment is brought."""

from typing import Any

import gymnasium
import numpy as np

from ..config import MAX_SEED
from ..interfaces import Array, State

FRAMES_PER_STEP = 4

Step = tuple[Array, float, bool, bool, dict[str, Any]]


class FrameEnv(gymnasium.Env[Array, Any]):
    """A Gymnasium environment whose observation is one frame, not a stack.

    A frame is uint8 `[84, 84, channels]` or float32 `[length]`. Actions are `Discrete` or
    `MultiDiscrete` from 0, or a flat `Box`. `info` may have

    - `vector`: a side input, such as velocity;
    - `sound`: features of the sound that the step made, and `samples`, that sound as bytes;
    - `summary`: what to log about the episode so far, should it end here.

    Subclasses take their random numbers from `np_random`. An episode must follow from
    `get_carry()` before its reset and from its actions, because that is how runs resume.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012
    render_mode = "rgb_array"

    def __init__(self, seed: int) -> None:
        self.np_random = np.random.default_rng(seed)

    def about(self) -> dict[str, str]:
        """Facts that the run prints and records, such as the emulator and the protocol."""
        return {}

    def get_carry(self) -> State:
        """The state that outlives a reset."""
        return {"rng": self.np_random.bit_generator.state}

    def set_carry(self, carry: State) -> None:
        self.np_random.bit_generator.state = carry["rng"]

    def episode_seed(self) -> int:
        """A seed for an inner simulator, which makes its next episode repeatable."""
        return int(self.np_random.integers(MAX_SEED))

    def picture(self) -> Array | None:
        """The present screen for people to watch, RGB `[height, width, 3]`, if there is one."""
        raise NotImplementedError

    def render(self) -> Any:
        return self.picture()
