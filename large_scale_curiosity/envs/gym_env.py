"""Anyone's environment: a Gymnasium id or a factory, in today's API or the old gym's."""

import inspect
from typing import Any

import numpy as np

from ..config import EnvConfig
from ..errors import UsageError
from ..interfaces import Array
from . import minigrid_view, minigrids
from .frame_env import FrameEnv, Step
from .gym_spaces import adapt_actions, modern
from .positions import NOWHERE, Position
from .reading import make_reader


class GymEnv(FrameEnv):
    """Seeds every episode, so that one can be played again when a run resumes."""

    def __init__(self, env: Any, config: EnvConfig, seed: int) -> None:
        super().__init__(seed)
        self._env = env
        for needed in ("observation_space", "action_space", "reset", "step"):
            if not hasattr(env, needed):
                raise UsageError(f"{config.env} gave {env!r}, which has no `{needed}`.")
        if hasattr(env, "num_envs") and hasattr(env, "step_wait"):
            raise UsageError(
                f"{config.env} gave {env!r}, a batch that is no `gymnasium.vector.VectorEnv`. Pass "
                "a function that makes one of its environments."
            )
        self._read = make_reader(modern(env.observation_space), config, env)
        self.layout = self._read.layout
        self.action_space, self._convert_action = adapt_actions(modern(self._env.action_space))
        # The old API's wrappers pass any keyword on, so look at the innermost `reset`.
        self._innermost = innermost = self.simulator
        self._is_minigrid = hasattr(innermost, "agent_view_size")
        minigrid_view.speed_up(innermost)
        parameters = inspect.signature(innermost.reset).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        has_old_seeding = callable(getattr(innermost, "seed", None))
        self._reset_takes_seed = "seed" in parameters or (takes_any and not has_old_seeding)

    @property
    def simulator(self) -> Any:
        return getattr(self._env, "unwrapped", self._env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        episode_seed = self.episode_seed()
        if self._reset_takes_seed:
            result = self._env.reset(seed=episode_seed)
        else:
            if callable(getattr(self._env, "seed", None)):
                self._env.seed(episode_seed)
            result = self._env.reset()
        has_info = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        observation, info = result if has_info else (result, {})
        return self._read(observation), info

    def step(self, action: Any) -> Step:
        result = self._env.step(self._convert_action(action))
        if len(result) == 4:  # The old API has one `done`, and tells of a time limit in `info`.
            observation, reward, done, info = result
            truncated = done and info.get("TimeLimit.truncated", False)
            terminated = done and not truncated
        else:
            observation, reward, terminated, truncated, info = result
        if not isinstance(reward, float):
            reward = np.asarray(reward).item()  # One computed from an action may have shape [1].
        return self._read(observation), float(reward), bool(terminated), bool(truncated), info

    def hidden(self, key: str) -> Any:
        return minigrids.hidden(self.simulator, key)

    def position(self) -> Position:
        cell = getattr(self._innermost, "agent_pos", None) if self._is_minigrid else None
        return NOWHERE if cell is None else (cell[0], -cell[1])  # Its rows run downwards.

    def picture(self) -> Array | None:
        if getattr(self._env, "render_mode", None) != "rgb_array":
            return None
        return np.asarray(self._env.render(), np.uint8)[..., :3]

    def close(self) -> None:
        if hasattr(self._env, "close"):
            self._env.close()
