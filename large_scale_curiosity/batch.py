"""A rollout: T steps of B environments, as methods and PPO get it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from . import stacks
from .interfaces import Array, Spaces

_EACH_STEP = {"beyond": 0}
_EACH_OBSERVATION = {"beyond": 1}


@dataclass
class Batch:
    """Step t takes the action a_t on the observation o_t, and leads to o′_t.

    o′_t is o_{t+1}, unless the step ended an episode: then o′_t is that episode's last
    observation, and o_{t+1} the next one's first. Each frame is stored once, in a table, and
    an observation is the numbers of its frames' rows.

    Attributes:
        frames: The table, `[rows, *frame]`.
        stacks: The rows of o_0 to o_T, `[B, T + 1, stack]`.
        next_stacks: The rows of each o′_t, `[B, T, stack]`.
        starts: `[B, T + 1]`, true where o_t begins an episode.
        terminated: `[B, T]`, true where the step ended an episode for good.
        truncated: `[B, T]`, true where a time limit ended it.
        actions: `[B, T, *action]`.
        rewards: The task's, after `--ext_reward`, `[B, T]`.
        info_tables: For each entry of `info`, what came with each frame, `[rows, …]`.
        task_rewards: The task's as it gave them, `[B, T]`.
        positions: Where each step led on a map, `[B, T, 2]`, if the environment says.
        neglogp: −log π(a_t | o_t) when the action was drawn, `[B, T]`.
        values: V(o_t) for each value head, `[B, T + 1, heads]`.
        final_values: V(o′_t) where a time limit is bootstrapped, else 0: `[B, T, heads]`.
        advantages: `[B, T]`.
        returns: `[B, T, heads]`.
        states: The policy's recurrent state as each segment began, `[B, segments, S]`.
        extras: `[B, T, …]` arrays that a policy or a method declared, by name.
    """

    frames: Array
    stacks: Array = field(metadata=_EACH_OBSERVATION)
    next_stacks: Array = field(metadata=_EACH_STEP)
    starts: Array = field(metadata=_EACH_OBSERVATION)
    terminated: Array = field(metadata=_EACH_STEP)
    truncated: Array = field(metadata=_EACH_STEP)
    actions: Array = field(metadata=_EACH_STEP)
    rewards: Array = field(metadata=_EACH_STEP)
    info_tables: Mapping[str, Array] = field(default_factory=dict)
    task_rewards: Array | None = field(default=None, metadata=_EACH_STEP)
    positions: Array | None = field(default=None, metadata=_EACH_STEP)
    neglogp: Array | None = field(default=None, metadata=_EACH_STEP)
    values: Array | None = field(default=None, metadata=_EACH_OBSERVATION)
    final_values: Array | None = field(default=None, metadata=_EACH_STEP)
    advantages: Array | None = field(default=None, metadata=_EACH_STEP)
    returns: Array | None = field(default=None, metadata=_EACH_STEP)
    states: Array | None = None
    extras: dict[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.check()

    def _over_time(self) -> dict[str, int]:
        """The fields that are set and run over time, and how far beyond T each goes."""
        return {name: n for name, n in _BEYOND.items() if getattr(self, name) is not None}

    def check(self) -> None:
        """Refuses an array that does not have its declared place in time."""
        arrays = [(name, getattr(self, name), n) for name, n in self._over_time().items()]
        envs, steps = self.envs, self.steps
        for name, array, beyond in arrays + [(k, v, 0) for k, v in self.extras.items()]:
            if array.shape[:2] != (wanted := (envs, steps + beyond)):
                raise ValueError(f"A batch's {name} must start with {wanted}, not {array.shape}.")

    @property
    def envs(self) -> int:
        return len(self.actions)

    @property
    def steps(self) -> int:
        return int(self.actions.shape[1])

    @property
    def ends(self) -> Array:
        """`[B, T]`, true where the step ended an episode in either way."""
        return self.starts[:, 1:]

    def observations(self) -> Array:
        """o_t as the environment gave it, `[B, T, *observation]`."""
        return stacks.join(self.frames[self.stacks[:, :-1]], 2)

    def next_observations(self) -> Array:
        """o′_t, likewise."""
        return stacks.join(self.frames[self.next_stacks], 2)

    def info(self, name: str) -> Array:
        """The entry of `info` that came with o_t, `[B, T, …]`."""
        return self.info_tables[name][self.stacks[:, :-1, -1]]

    def next_info(self, name: str) -> Array:
        """The entry that came with o′_t."""
        return self.info_tables[name][self.next_stacks[..., -1]]

    def known_positions(self) -> Array | None:
        """`positions` or, failing those, an observation that is two numbers."""
        if self.positions is None and self.frames.shape[1:] == (2,) and self.frames.dtype == "f4":
            return np.asarray(self.frames[self.next_stacks[..., -1]])
        return self.positions

    def of_envs(self, envs: slice) -> Self:
        """The same steps of some of the environments."""
        names = [*self._over_time(), *(["states"] if self.states is not None else [])]
        extras = {name: array[envs] for name, array in self.extras.items()}
        return replace(self, **{name: getattr(self, name)[envs] for name in names}, extras=extras)

    @classmethod
    def of(
        cls,
        spaces: Spaces,
        observations: Array,
        actions: Array,
        starts: Array | None = None,
        info: Mapping[str, Array] | None = None,
        **others: Any,
    ) -> Self:
        """A batch in which o′_t is always o_{t+1}, and every end is a termination.

        Args:
            spaces: Gives the frames' shape.
            observations: o_0 to o_T, `[B, T + 1, *observation]`.
            actions: `[B, T, *action]`.
            starts: `[B, T + 1]`. By default only o_0 begins an episode.
            info: What came with each observation, `[B, T + 1, …]`, by entry.
            **others: Any other field. `rewards` are 0 by default.
        """
        envs, count = observations.shape[:2]
        frames = stacks.split(np.asarray(observations, spaces.dtype), spaces.stack, 2)
        rows = np.arange(envs * count * spaces.stack).reshape(envs, count, spaces.stack)
        starts = np.tile(np.arange(count) == 0, (envs, 1)) if starts is None else starts
        tables = {k: np.concatenate(v).repeat(spaces.stack, 0) for k, v in (info or {}).items()}
        never = np.zeros((envs, count - 1), bool)
        known: dict[str, Any] = {
            "frames": frames.reshape(-1, *spaces.frame),
            "stacks": rows,
            "next_stacks": rows[:, 1:],
            "starts": starts,
            "terminated": starts[:, 1:],
            "truncated": never,
            "actions": actions,
            "rewards": never.astype(np.float32),
            "info_tables": tables,
        }
        return cls(**known | others)


_BEYOND = {f.name: f.metadata["beyond"] for f in fields(Batch) if f.metadata}
