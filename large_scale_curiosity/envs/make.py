"""Makes an environment of any kind from its configuration."""

from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from ..config import RETRO_KINDS, EnvConfig
from ..interfaces import Actions, Array, Spaces
from .frame_env import FrameEnv


@dataclass(frozen=True)
class Recipe:
    """All that a worker needs to make environments.

    Attributes:
        config: The settings.
        sound: Also report the sound of each step.
        pictures: Also report the screen, for a video.
        vector: Also report the entry of `info` that `--vector_key` names.
    """

    config: EnvConfig
    sound: bool = False
    pictures: bool = False
    vector: bool = False

    @property
    def needs_own_process(self) -> bool:
        """stable-retro allows one emulator in a process."""
        return self.config.env_kind in RETRO_KINDS

    def make(self, seed: int) -> tuple[gymnasium.Env[Array, Any], FrameEnv]:
        """The environment with its step limit, and the same without."""
        core = self._make_core(seed)
        config = self.config
        if not config.max_episode_steps:
            return core, core
        # The paper's limit ends an episode one step after it is reached, but the sticky
        # protocol counts frames and ends it on time.
        return TimeLimit(core, config.max_episode_steps + (not config.stickyAtari)), core

    def _make_core(self, seed: int) -> FrameEnv:
        # Each kind is imported only when asked for, since some need an extra.
        match self.config.env_kind:
            case "atari":
                from .atari import Atari

                return Atari(self.config, seed, self.sound)
            case kind if kind in RETRO_KINDS:
                from .retro import make_retro

                return make_retro(self.config, seed)
            case "maze":
                from .maze import Maze

                return Maze(self.config, seed)
            case _:
                from .gym_env import GymEnv

                return GymEnv(self.config, seed, self.pictures)

    def spaces_of(self, env: gymnasium.Env[Array, Any], info: dict[str, Any]) -> Spaces:
        """Describes an environment, given the `info` of one of its steps."""
        frame = tuple(env.observation_space.shape or ())
        return Spaces(
            frame,
            stack=self.config.frame_stack or (4 if len(frame) == 3 else 1),
            actions=_actions_of(env.action_space),
            vector=len(info.get("vector", ())) if self.vector else 0,
            sound=len(info.get("sound", ())) if self.sound else 0,
        )


def _actions_of(space: spaces.Space[Any]) -> Actions:
    if isinstance(space, spaces.Discrete):
        return Actions("discrete", (int(space.n),))
    if isinstance(space, spaces.MultiDiscrete):
        return Actions("multi-discrete", tuple(space.nvec.tolist()))
    assert isinstance(space, spaces.Box)
    return Actions("continuous", low=tuple(space.low.tolist()), high=tuple(space.high.tolist()))
