"""The plain data that passes between environments, graph and runtime.

Shapes use B for environments, T for steps and A for actions.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

Array = np.ndarray
State = dict[str, Any]
"""What a checkpoint can hold: JSON's values, bytes and arrays, nested in lists and dictionaries."""


@dataclass(frozen=True)
class Actions:
    """An action space: one choice, several choices, or a vector between bounds."""

    kind: Literal["discrete", "multi-discrete", "continuous"]
    counts: tuple[int, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.kind == "discrete" else (len(self.counts or self.low),)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32 if self.kind == "continuous" else np.int64)

    @property
    def width(self) -> int:
        """A: the length of an action as networks read it, one-hot or raw."""
        return sum(self.counts) or len(self.low)

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        """Uniform actions `[count, *shape]`, or normal ones where a bound is infinite."""
        size = (count, *self.shape)
        if self.kind != "continuous":
            return rng.integers(self.counts, size=size)
        bounded = np.isfinite(self.low) & np.isfinite(self.high)
        uniform = rng.uniform(np.where(bounded, self.low, 0), np.where(bounded, self.high, 0), size)
        return np.where(bounded, uniform, rng.standard_normal(size)).astype(np.float32)

    def __str__(self) -> str:
        if self.kind == "continuous":
            return f"{len(self.low)} continuous actions"
        return f"{' × '.join(map(str, self.counts))} actions"


@dataclass(frozen=True)
class Spaces:
    """What an environment shows and takes.

    Attributes:
        frame: One frame's shape: `(84, 84, channels)` of uint8, or `(length,)` of float32.
        stack: How many frames an observation joins on its last axis, oldest first.
        actions: The action space.
        vector: The length of the side input, such as velocity; 0 if there is none.
        sound: The length of the sound features; 0 if there are none.
        motion: The share of an image's 4×4 blocks that change in a step of random play. It
            only chooses between equal ways of computing.
    """

    frame: tuple[int, ...]
    stack: int
    actions: Actions
    vector: int = 0
    sound: int = 0
    motion: float = field(default=1.0, compare=False)

    @property
    def is_image(self) -> bool:
        return len(self.frame) == 3

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint8 if self.is_image else np.float32)

    @property
    def observation(self) -> tuple[int, ...]:
        return (*self.frame[:-1], self.frame[-1] * self.stack)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict` and a trip through JSON."""
        actions: dict[str, Any] = {
            key: value if key == "kind" else tuple(value)
            for key, value in fields["actions"].items()
        }
        converted: dict[str, Any] = {"frame": tuple(fields["frame"]), "actions": Actions(**actions)}
        return cls(**fields | converted)


@dataclass(frozen=True)
class Episode:
    """A finished episode of environment number `env`, counted across ranks.

    `summary` has what the environment adds to the log: numbers, which are averaged, and
    sets, which are joined.
    """

    env: int
    score: float
    length: int
    ended_at: float
    summary: dict[str, Any] = field(default_factory=dict)


@dataclass
class Batch:
    """Named arrays over B environments and `steps` steps.

    An array is `[B, T, …]` if it has an entry for each step, and `[B, T + 1, …]` if it has
    one for each observation, the one that follows the last step included. Two are special:
    `frames` is `[B, T + stack, …]`, since it starts with the first observation's older
    frames, and `states` is `[B, segments, S]`, the recurrent state as each segment began.
    """

    steps: int
    arrays: dict[str, Array]
    states: Array | None = None

    @property
    def envs(self) -> int:
        return len(self.arrays["actions"])


class Comm:
    """The ranks of a run. This class is the lone process, and `runtime.mpi` extends it."""

    rank = 0
    size = 1

    def sum_in_place(self, arrays: list[Array]) -> None:
        """Replaces each array by its sum over all ranks."""

    def broadcast(self, value: Any) -> Any:
        """Rank 0's value."""
        return value

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value on rank 0, and an empty list on the others."""
        return [value]

    def all_gather(self, value: Any) -> list[Any]:
        """Every rank's value, on every rank."""
        return [value]

    def node_gather(self, value: Any) -> tuple[int, list[Any]]:
        """This rank's place among those on its machine, and their values."""
        return 0, [value]
