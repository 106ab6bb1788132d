"""Anyone's environment: a Gymnasium id or a factory, in today's API or the old gym's."""

import importlib
import inspect
from typing import Any

import gymnasium
import numpy as np

from ..config import EnvConfig
from ..errors import UsageError
from ..interfaces import Array
from .frame_env import FrameEnv, FrameLayout, Step
from .gym_spaces import Observer, adapt_actions, modern


class GymEnv(FrameEnv):
    """Seeds every episode, so that one can be played again when a run resumes."""

    def __init__(self, config: EnvConfig, seed: int, pictures: bool) -> None:
        super().__init__(seed)
        self._env = _create(config, pictures)
        for needed in ("observation_space", "action_space", "reset", "step"):
            if not hasattr(self._env, needed):
                raise UsageError(f"{config.env} gave {self._env!r}, which has no `{needed}`.")
        self._observe = Observer(modern(self._env.observation_space), config.obs_key, config.colour)
        shape = self._observe.frame_space.shape or ()
        self.layout = FrameLayout(shape, 4 if len(shape) == 3 else 1, f"frames of shape {shape}")
        self.action_space, self._convert_action = adapt_actions(modern(self._env.action_space))
        # The old API's wrappers pass any keyword on, so look at the innermost `reset`.
        innermost = getattr(self._env, "unwrapped", self._env)
        parameters = inspect.signature(innermost.reset).parameters
        self._reset_takes_seed = "seed" in parameters or (
            "kwargs" in parameters and not hasattr(innermost, "seed")
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        episode_seed = self.episode_seed()
        if self._reset_takes_seed:
            result = self._env.reset(seed=episode_seed)
        else:
            if hasattr(self._env, "seed"):
                self._env.seed(episode_seed)
            result = self._env.reset()
        has_info = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        observation, info = result if has_info else (result, {})
        return self._observe(observation), info

    def step(self, action: Any) -> Step:
        observation, reward, *ends, info = self._env.step(self._convert_action(action))
        terminated, truncated = (*ends, False)[:2]  # The old API has one `done`.
        frame = self._observe(observation)
        reward = np.asarray(reward).item()  # One computed from an action may have shape [1].
        return frame, float(reward), bool(terminated), bool(truncated), info

    def picture(self) -> Array | None:
        if getattr(self._env, "render_mode", None) != "rgb_array":
            return None
        return np.asarray(self._env.render(), np.uint8)[..., :3]

    def close(self) -> None:
        if hasattr(self._env, "close"):
            self._env.close()


def _create(config: EnvConfig, pictures: bool) -> Any:
    if config.factory is not None:
        return config.factory(**config.env_args)
    module_name, _, name = config.env.rpartition(":")
    if module_name:
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            raise UsageError(f"--env {config.env}: {error}.") from None
        if hasattr(module, name):
            return getattr(module, name)(**config.env_args)
    # What is left is an id, perhaps one that importing the module has just registered.
    render: dict[str, Any] = {"render_mode": "rgb_array"} if pictures else {}
    try:
        return gymnasium.make(name, disable_env_checker=True, **(render | config.env_args))
    except (gymnasium.error.Error, TypeError) as error:
        if pictures and "argument 'render_mode'" in str(error):
            return _create(config, pictures=False)  # A video can still show what the agent sees.
        raise UsageError(f"--env {config.env}: {error}") from None
