"""Adds a bonus to the reward of a Gymnasium environment, a batch of them, or a `VecEnv`."""

import sys
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from ..envs import minigrids
from ..envs.batches import member_info
from ..errors import UsageError
from ..interfaces import Array
from .bonus import Bonus
from .making import make_bonus, spaces_of
from .shaping import BONUS, TASK, Shaper

_SB3 = "stable_baselines3"


def add_bonus(env: Any, bonus: str | Bonus, weight: float = 0.01, **flags: Any) -> Any:
    """`env`, with `weight` × the scaled bonus added to its reward. The bonus trains as it goes.

    The wrapper's `shaper` has the `bonus`, the `weight`, the latest `losses`, and `training`.

    Args:
        env: A Gymnasium `Env` or `VectorEnv`, or a `VecEnv` of Stable-Baselines3.
        bonus: A method's name, or a bonus for that many environments.
        weight: The most that a step can earn.
        **flags: For `make_bonus`.
    """
    kind: Any
    if isinstance(env, gymnasium.Env):
        kind, envs = BonusEnv, 1
    elif isinstance(env, gymnasium.vector.VectorEnv):
        kind, envs = BonusVectorEnv, env.num_envs
    elif _SB3 in sys.modules and isinstance(env, sys.modules[_SB3].common.vec_env.VecEnv):
        from .vec_env import BonusVecEnv

        kind, envs = BonusVecEnv, env.num_envs
    else:
        raise UsageError(f"env must be an Env, a VectorEnv or a VecEnv, not {env!r}.")
    if isinstance(bonus, str):
        bonus = make_bonus(bonus, *spaces_of(env), envs, env=env, **flags)
    elif flags:
        raise UsageError(f"{', '.join(flags)} cannot change a bonus that is made already.")
    return kind(env, Shaper(bonus, weight, envs))


class _LastInfo(dict[str, Any]):
    """An episode's last `info`, whose `episode` has the task's score whoever writes it.

    Stable-Baselines3 puts a monitor round what it is given, which would count the bonus in.
    """

    score: float

    def __setitem__(self, key: str, value: Any) -> None:
        is_score = key == "episode" and isinstance(value, dict) and "r" in value
        super().__setitem__(key, value | {"r": self.score} if is_score else value)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class BonusEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], shaper: Shaper) -> None:
        super().__init__(env)
        self.shaper, self._score = shaper, 0.0

    def _with_hidden(self, info: dict[str, Any]) -> list[dict[str, Any]]:
        hidden = {key: minigrids.hidden(self.unwrapped, key) for key in self.shaper.bonus.info_keys}
        return [hidden | info]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        self.shaper.begin(
            np.ones(1, bool), self.shaper.read_one(obs)[None], self._with_hidden(info)
        )
        self._score = 0.0
        return obs, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        seen, reward = self.shaper.read_one(obs)[None], float(np.asarray(reward).item())
        ends, infos = np.array([[terminated], [truncated]], bool), self._with_hidden(info)
        bonus = float(self.shaper.step([action], seen, [reward], ends[0], ends[1], infos)[0])
        self._score, info = self._score + reward, info | {TASK: reward, BONUS: bonus}
        if ends.any():
            info = _LastInfo(info)
            info.score = self._score
        return obs, reward + bonus, terminated, truncated, info


class BonusVectorEnv(gymnasium.vector.VectorWrapper):
    def __init__(self, env: gymnasium.vector.VectorEnv, shaper: Shaper) -> None:
        super().__init__(env)
        self.shaper = shaper
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._ended = np.zeros(env.num_envs, bool)

    def _each(self, info: dict[str, Any]) -> list[dict[str, Any]]:
        """Each environment's own entries, of those that the bonus reads."""
        keys = self.shaper.bonus.info_keys
        return [member_info(info, env, keys) for env in range(self.num_envs if keys else 0)]

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        which = np.array((options or {}).get("reset_mask", np.ones(self.num_envs)), bool)
        obs, info = self.env.reset(seed=seed, options=options)
        self.shaper.begin(which, self.shaper.read(obs), self._each(info))
        self._ended[which] = False
        return obs, info

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        obs, rewards, terminated, truncated, info = self.env.step(actions)
        shaper, ended = self.shaper, np.asarray(terminated | truncated)
        shown, shown_infos = shaper.read(obs), self._each(info)
        reached, infos, idle = shown, shown_infos, None
        begun = np.zeros_like(ended)
        if self._mode == AutoresetMode.NEXT_STEP:
            begun = idle = self._ended
        elif self._mode == AutoresetMode.SAME_STEP and ended.any():
            begun, reached = ended, shown.copy()
            for env in np.flatnonzero(ended):
                reached[env] = shaper.read_one(info["final_obs"][env])
            last = zip(self._each(info.get("final_info", {})), infos, ended, strict=False)
            infos = [final if is_over else own for final, own, is_over in last]
        bonus = shaper.step(actions, reached, rewards, terminated, truncated, infos, idle)
        if begun.any():
            shaper.begin(begun, shown, shown_infos)
        self._ended, every = ended.copy(), np.ones_like(ended)
        apart = {TASK: np.array(rewards), BONUS: bonus, f"_{TASK}": every, f"_{BONUS}": every}
        return obs, rewards + bonus, terminated, truncated, info | apart
