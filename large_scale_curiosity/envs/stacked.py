"""The environment as the agent sees it, for use outside training."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs import registration

from .. import stacks
from ..config import MAX_SEED, EnvConfig
from ..errors import UsageError, suggestion
from ..interfaces import SCREEN, Array
from ..options import declared, parse_fields
from .frame_env import FrameEnv, Step
from .make import EnvSpec
from .names import PYTHON_FACTORY, factory_of, settle_env


class StackedEnv(gymnasium.Env[Array, Any]):
    """Joins the last frames on the last axis, oldest first. A reset fills every slot."""

    metadata = FrameEnv.metadata

    def __init__(self, spec: EnvSpec, seed: int, render_mode: str | None = None) -> None:
        self._env, self._core = spec.make(seed)
        shapes = spec.spaces_of(self._core)
        highest = 1 if shapes.symbols else 255
        low, high = (0, highest) if shapes.dtype == np.uint8 else (-np.inf, np.inf)
        self.observation_space = gymnasium.spaces.Box(
            low, high, shapes.observation, shapes.dtype.type
        )
        self.action_space = self._env.action_space
        self.action_space.seed(seed)
        self.render_mode = render_mode
        self._stacks = np.zeros((1, shapes.stack, *shapes.frame), shapes.dtype)
        self._needs_reset = True

    def _observe(self, frame: Array, start: bool) -> Array:
        self._stacks = stacks.push(self._stacks, frame[None], np.array([start]))
        return stacks.join(self._stacks[0], 0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        frame, info = self._env.reset(seed=seed)
        self._needs_reset = False
        return self._observe(frame, start=True), info

    def step(self, action: Any) -> Step:
        if self._needs_reset:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        frame, reward, terminated, truncated, info = self._env.step(action)
        return self._observe(frame, start=False), float(reward), terminated, truncated, info

    @property
    def unwrapped(self) -> Any:
        """A user's own environment. The other kinds have nothing under this one."""
        return self if self._core.simulator is self._core else self._core.simulator

    def render(self) -> Any:
        return self._core.picture() if self.render_mode else None

    def close(self) -> None:
        self._env.close()


def make_env(
    env_id: str | Callable[..., Any], *, seed: int = 0, render_mode: str | None = None, **flags: Any
) -> StackedEnv:
    """A Gymnasium environment with the observations that training uses.

    Args:
        env_id: Anything that `--env` takes, or a function that makes an environment.
        seed: The emulator's seed. It also fixes the no-op starts and any noise.
        render_mode: `rgb_array` makes `render()` return the screen.
        **flags: Options of the Environment group, such as `emulator`, `noop_max` and
            `max_episode_steps`.
    """
    for name in flags.keys() - declared(EnvConfig).keys():
        raise UsageError(f"make_env has no option {name}.{suggestion(name, declared(EnvConfig))}")
    if not 0 <= seed <= MAX_SEED:
        raise UsageError(f"The seed must be from 0 to {MAX_SEED:,}, not {seed}.")
    factory = factory_of(env_id)
    given = flags | {"env": env_id if factory is None else PYTHON_FACTORY}
    config = settle_env(EnvConfig(**parse_fields(EnvConfig, given), factory=factory), given)
    env = StackedEnv(EnvSpec(config, (SCREEN,) if render_mode else ()), seed, render_mode)
    arguments = flags | {"env_id": env_id, "seed": seed, "render_mode": render_mode}
    env.spec = registration.EnvSpec("Curiosity-v0", f"{__name__}:make_env", kwargs=arguments)
    return env
