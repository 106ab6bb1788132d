"""The wrapper for Stable-Baselines3. Only a program that has imported that loads this."""

from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnvWrapper, VecMonitor, is_vecenv_wrapped

from ..interfaces import Array
from .shaping import BONUS, TASK, Shaper


class BonusVecEnv(VecEnvWrapper):
    """Has a monitor inside it, so that the scores which the trainer logs are the task's."""

    def __init__(self, venv: Any, shaper: Shaper) -> None:
        has_monitor = is_vecenv_wrapped(venv, VecMonitor) or all(venv.env_is_wrapped(Monitor))
        super().__init__(venv if has_monitor else VecMonitor(venv))
        self.shaper = shaper

    def reset(self) -> Any:
        obs, every = self.venv.reset(), np.ones(self.num_envs, bool)
        self.shaper.begin(every, self.shaper.read(obs), self.unwrapped.reset_infos)
        return obs

    def step_async(self, actions: Array) -> None:
        self._actions = actions
        self.venv.step_async(actions)

    def step_wait(self) -> tuple[Any, Array, Array, list[dict[str, Any]]]:
        obs, rewards, dones, infos = self.venv.step_wait()
        shaper, ended = self.shaper, np.flatnonzero(dones)
        reached = shown = shaper.read(obs)
        cut = np.zeros(self.num_envs, bool)
        if len(ended):
            reached = shown.copy()
            for env in ended:
                reached[env] = shaper.read_one(infos[env]["terminal_observation"])
                cut[env] = infos[env].get("TimeLimit.truncated", False)
        bonus = shaper.step(self._actions, reached, rewards, dones & ~cut, cut, infos)
        if len(ended):
            shaper.begin(dones, shown, self.unwrapped.reset_infos)
        apart = zip(infos, rewards.tolist(), bonus.tolist(), strict=True)
        return obs, rewards + bonus, dones, [info | {TASK: r, BONUS: b} for info, r, b in apart]
