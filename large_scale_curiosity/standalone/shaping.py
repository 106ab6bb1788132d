"""What every wrapper does: scores each step as it comes, and trains after so many."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import UsageError
from ..interfaces import Array
from .bonus import Bonus
from .steps import Steps

TASK, BONUS = "task_reward", "bonus"
"""The entries of `info` whose sum is the reward."""


class Shaper:
    """Follows B environments. Observations come read, as `[B, *observation]`.

    Attributes:
        training: While false, the bonus is paid but learns nothing.
        losses: Those of the latest update.
    """

    def __init__(self, bonus: Bonus, weight: float, envs: int) -> None:
        if bonus.num_envs != envs:
            raise UsageError(
                f"The bonus follows {bonus.num_envs} environments, but env has {envs}."
            )
        if not math.isfinite(weight):
            raise UsageError(f"weight must be a finite number, not {weight}.")
        bonus.check_single_steps()
        self.bonus, self.weight, self.training = bonus, weight, True
        self.losses: dict[str, float] = {}
        self._obs: Array | None = None
        self._infos: list[Mapping[str, Any]] = [{}] * envs
        self._kept: list[Steps] = []
        self._real: list[Array] = []

    def read(self, obs: Any) -> Array:
        return self.bonus.forms.observations("The environment", obs, (self.bonus.num_envs,))

    def read_one(self, obs: Any) -> Array:
        return self.bonus.forms.observations("The environment", obs, ())

    def begin(self, which: Array, obs: Array, infos: list[Any]) -> None:
        """These environments show an episode's first observation."""
        self._obs = obs.copy() if self._obs is None else self._obs.copy()
        self._obs[which] = obs[which]
        for env in np.flatnonzero(which) if self.bonus.reads else ():
            self._infos[env] = self._wanted(infos[env])
        self.bonus.reset(which)
        if self._kept:  # A reset may come before the episode's end.
            last = self._kept[-1]
            last.truncated[which] |= ~last.ends[which]
            last.ends[which] = True

    def _wanted(self, info: Mapping[str, Any]) -> dict[str, Any]:
        """A copy, since an environment may change its dictionary and arrays in place."""
        return copy.deepcopy({key: info[key] for key in self.bonus.info_keys if key in info})

    def step(
        self,
        actions: Any,
        next_obs: Array,
        rewards: Any,
        terminated: Array,
        truncated: Array,
        infos: list[Any],
        idle: Array | None = None,
    ) -> Array:
        """What to add to each reward, `[B]`. Call `begin` for the episodes that follow.

        Args:
            actions: As the environments took them.
            next_obs: What they led to, which may be an episode's last observation.
            rewards: The task's.
            terminated: `[B]`.
            truncated: `[B]`.
            infos: What each step returned.
            idle: The environments that spent this step on a reset. They earn and teach nothing.
        """
        bonus, shape = self.bonus, (self.bonus.num_envs,)
        if self._obs is None:
            raise UsageError("Call reset() before step().")
        real = np.ones(shape, bool) if idle is None else ~idle
        ends = (terminated | truncated | ~real)[:, None]
        next_obs = next_obs.copy()
        steps = Steps(
            obs=self._obs[:, None],
            actions=bonus.forms.read_actions(actions, shape)[:, None],
            next_obs=next_obs[:, None],
            rewards=np.array(rewards, np.float32)[:, None],
            starts=np.zeros_like(ends),
            ends=ends,
            truncated=(truncated & ~terminated)[:, None],
        )
        if bonus.reads:
            steps.next_info = bonus.read_infos("info", infos, shape)
            steps.info = bonus.read_infos("info", self._infos, shape)
            self._infos = list(map(self._wanted, infos))
        self._obs = next_obs
        # The first steps have next to no deviation to be divided by.
        scaled = bonus.scale(bonus.score(steps) * real[:, None], self.training).clip(-1, 1)
        if self.training:
            self._keep(steps, real)
        else:
            self._kept, self._real = [], []
        return self.weight * scaled[:, 0]

    def _keep(self, steps: Steps, real: Array) -> None:
        self._kept.append(steps)
        self._real.append(real)
        if len(self._kept) < self.bonus.config.rollout_steps:
            return
        rollout = Steps.combine(lambda arrays: np.concatenate(arrays, 1), self._kept)
        real, self._kept, self._real = np.stack(self._real, 1), [], []
        length = real.sum(1).min()
        if length < real.shape[1]:  # Each row closes up, and all are cut to the shortest.
            index = np.arange(len(real))[:, None], np.argsort(~real, 1, stable=True)[:, :length]
            rollout = Steps.combine(lambda arrays: arrays[0][index], [rollout])
        if length:
            self.losses = self.bonus.train(rollout)
