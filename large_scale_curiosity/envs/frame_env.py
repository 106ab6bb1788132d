"""The form to which every kind of environment is brought."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from ..config import MAX_SEED
from ..interfaces import Array, State
from .pictures import SIDE
from .positions import NOWHERE, Position

FRAMES_PER_STEP = 4

Step = tuple[Array, float, bool, bool, dict[str, Any]]


@dataclass(frozen=True)
class FrameLayout:
    """The form of an environment's frames. `Spaces` describes `symbols` and `image`.

    Attributes:
        stack: How many frames an observation has, unless `--frame_stack` says.
        description: One sentence on how the observation is read.
    """

    shape: tuple[int, ...]
    stack: int
    description: str
    symbols: bool = False
    image: tuple[int, ...] = ()


class FrameEnv(gymnasium.Env[Array, Any]):
    """A Gymnasium environment whose observation is one frame, not a stack.

    `layout` describes a frame. Actions are `Discrete` or `MultiDiscrete` from 0, or a flat
    `Box`. `info["summary"]` is what to log about the episode so far, should it end here.

    Subclasses take their random numbers from `np_random`. An episode must follow from
    `get_carry()` before its reset and from its actions, because that is how runs resume.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012
    render_mode = "rgb_array"
    layout = FrameLayout((SIDE, SIDE, 1), 4, f"the screen, made grey and {SIDE}×{SIDE}")

    def __init__(self, seed: int) -> None:
        self.np_random = np.random.default_rng(seed)

    @property
    def simulator(self) -> Any:
        """The object that holds the world: for a user's environment, theirs without wrappers."""
        return self

    def about(self) -> dict[str, str]:
        """Facts that the run prints and records, such as the emulator and the protocol."""
        return {}

    def hidden(self, key: str) -> Any:
        """What we can tell of the present state under this name, which `info` lacks, or None."""
        return None

    def position(self) -> Position:
        """The agent's place on a map, if `info` does not give it."""
        return NOWHERE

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
