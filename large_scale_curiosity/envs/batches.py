"""A Gymnasium `VectorEnv`, whose episodes end as ours do whatever its autoreset mode."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.vector import AutoresetMode

from ..config import EnvConfig
from ..errors import UsageError
from ..interfaces import Actions, Array
from .gym_spaces import adapt_actions
from .positions import positions_of
from .reading import reader_of

_TRIAL_ROUNDS = 32


class Batched:
    """N environments that step together. One whose episode ends shows the next one's start.

    In same-step mode the batch does that itself. In the other two we reset the member by
    `reset_mask`, since next-step mode would spend a step on it that is no transition.

    Args:
        env: The user's batch.
        config: The settings.
        keys: The entries of `info` to keep.
        limit: The length at which we end an episode, or 0.

    Attributes:
        frames: `[N, *frame]`, what there is to act on.
        rewards: `[N]`.
        terminated: `[N]`.
        ended: `[N]`, for good or by a time limit.
        finals: The last frame and `info` of each member whose episode the step ended.
        lengths: `[N]`, those of the episodes to which the step belonged.
    """

    ended: Array

    def __init__(self, env: Any, config: EnvConfig, keys: Iterable[str], limit: int) -> None:
        self.env, self._keys, self._limit = env, ("summary", *keys), limit
        self.mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._read = reader_of(env.single_observation_space, config, env)
        self.layout = self._read.layout
        self.action_space, self._convert = adapt_actions(env.single_action_space, batch=(-1,))
        self._name = config.env
        self._seed: int | None = None
        if type(env.unwrapped) is CartPoleVectorEnv:
            env.unwrapped.__class__ = _CartPoles

    @property
    def size(self) -> int:
        return int(self.env.num_envs)

    def seed(self, seeds: Sequence[int]) -> None:
        """Fixes the episodes from the next `reset` on."""
        self._seed = seeds[0] % 2**30  # Members get this seed + 0, 1, …, and some take a C int.

    def reset(self) -> None:
        self._take(*self.env.reset(seed=self._seed))
        self._seed, self._ages = None, np.zeros(self.size, int)

    def _take(self, observations: Any, info: Mapping[str, Any]) -> None:
        self.frames = self._read(observations, (self.size,))
        self._info = info
        self._first_info: dict[int, dict[str, Any]] = {}

    def step(self, actions: Array) -> None:
        self.advance(actions)
        self.lengths = self._ages + 1
        waiting = self.ended if self.mode != AutoresetMode.SAME_STEP else np.zeros_like(self.ended)
        if self._limit:
            self._keep_finals(cut := (self.lengths >= self._limit) & ~self.ended)
            waiting, self.ended = waiting | cut, self.ended | cut
        self._ages = self.lengths * ~self.ended
        if self.finals and waiting.any():
            self.restart(waiting)

    def advance(self, actions: Array) -> None:
        """The batch's own step, which may leave members waiting for a reset."""
        observations, rewards, terminated, truncated, info = self.env.step(self._convert(actions))
        self._take(observations, info)
        self.rewards = np.array(rewards, np.float64).reshape(self.size)
        if not np.isfinite(self.rewards).all():
            raise ValueError(f"its rewards are {self.rewards}")
        self.terminated = np.array(terminated, bool)
        self.ended = self.terminated | np.asarray(truncated, bool)
        self.finals: dict[int, tuple[Array, dict[str, Any]]] = {}
        if self.mode != AutoresetMode.SAME_STEP:
            self._keep_finals(self.ended)
            return
        for row in self.ended.nonzero()[0].tolist():
            if "final_obs" not in info:
                raise UsageError(
                    f"{self._name} says that it resets in the same step, but its `info` has no "
                    "`final_obs` for an episode's last observation."
                )
            last_info = member_info(info.get("final_info", info), row, self._keys)
            self.finals[row] = self._read(info["final_obs"][row]), last_info

    def _keep_finals(self, mask: Array) -> None:
        for row in mask.nonzero()[0].tolist():
            # The reset may write over the arrays and sets that the step gave us.
            self.finals[row] = self.frames[row].copy(), copy.deepcopy(self.info(row))

    def restart(self, mask: Array) -> None:
        """Begins new episodes in the members that `mask` selects."""
        others = self.frames[~mask]
        observations, info = self.env.reset(options={"reset_mask": mask.copy()})
        self.frames = self._read(observations, (self.size,))
        if not np.array_equal(self.frames[~mask], others):
            raise ValueError("a reset with options['reset_mask'] changed the other environments")
        for row in mask.nonzero()[0].tolist():
            self._first_info[row] = member_info(info, row, self._keys)

    def can_restart(self, actions: Actions) -> bool:
        """Whether a member can be reset alone. Batches that cannot often ignore the mask."""
        rng, has_moved = np.random.default_rng(0), self.size == 1
        try:
            self.reset()
            for _ in range(_TRIAL_ROUNDS):
                others = self.frames[1:].copy()
                self.step(actions.sample(rng, self.size))
                has_moved = has_moved or not np.array_equal(self.frames[1:], others)
                self.restart(np.arange(self.size) == 0)
        except Exception:
            return False
        return has_moved

    def info(self, row: int) -> dict[str, Any]:
        """The `info` that goes with a member's present frame."""
        if row in self._first_info:
            return self._first_info[row]
        return member_info(self._info, row, self._keys)

    def positions(self) -> Array | None:
        """`[N, 2]`, as the latest step gave them."""
        return positions_of(self._info)

    def pictures(self) -> Sequence[Array] | None:
        """Each member's screen, if it has one."""
        return self.env.render() if self.env.render_mode == "rgb_array" else None

    def close(self) -> None:
        self.env.close()


def member_info(info: Mapping[str, Any], row: int, keys: Iterable[str]) -> dict[str, Any]:
    """One member's part of these entries. A mask `_key` tells which members have `key`."""
    found = {}
    for key in keys:
        if key in info and (f"_{key}" not in info or info[f"_{key}"][row]):
            value = info[key]
            if isinstance(value, Mapping):
                inner = [name for name in value if not str(name).startswith("_")]
                found[key] = member_info(value, row, inner)
            else:
                found[key] = value[row]
    return found


class _CartPoles(CartPoleVectorEnv):
    """What `gymnasium.make_vec("CartPole-v1")` gives, with the `reset_mask` that it lacks."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if "reset_mask" not in (options or {}):
            return super().reset(seed=seed, options=options)
        assert options is not None and self.state is not None
        mask = options["reset_mask"]
        self.state[:, mask] = self.np_random.uniform(self.low, self.high, (4, mask.sum()))
        self.steps[mask], self.prev_done[mask] = 0, False
        return self.state.T.astype(np.float32), {}
