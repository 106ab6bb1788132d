"""The plain data that passes between environments, graph and runtime.

Shapes use B for environments, T for steps and A for actions.
"""

import abc
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

Array = np.ndarray
State = dict[str, Any]
"""What a checkpoint can hold: numbers, text, bytes and arrays, in lists, tuples, sets and dicts."""

# Entries of `info` that we make ourselves. They are asked for as an environment's own are.
SCREEN = "video_screen"
"""The screen for people to watch, uint8 RGB `[height, width, 3]`."""
SAMPLES = "audio_samples"
"""A step's sound for people to hear, as uint8. It comes only beside the entry `sound`."""
VECTOR = "aux_vector"
"""The entry that `--vector_key` names."""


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
class InfoEntry:
    """The shape and the NumPy type's name of an entry of `info`."""

    shape: tuple[int, ...]
    dtype: str = "float32"


@dataclass(frozen=True)
class Spaces:
    """What an environment shows and takes.

    Attributes:
        frame: One frame's shape: `(84, 84, channels)` for an image, and otherwise `(length,)`.
        stack: How many frames an observation joins on its last axis, oldest first.
        actions: The action space.
        symbols: A flat frame is one-hot codes, as uint8, and not magnitudes, as float32.
        image: For a flat frame that begins with an image's pixels, from 0 to 255, that image's
            shape `(84, 84, channels)`. The observation's other entries follow the pixels.
        info: Those of the entries of `info` that were asked for which the environment has.
        motion: The share of an image's 4×4 blocks that change in a step of random play. It
            only chooses between equal ways of computing.
        batch: If the environments come in batches of a given size, that size.
        has_positions: The environment tells where the agent is.
    """

    frame: tuple[int, ...]
    stack: int
    actions: Actions
    symbols: bool = False
    image: tuple[int, ...] = ()
    info: Mapping[str, InfoEntry] = field(default_factory=dict)
    motion: float = field(default=1.0, compare=False)
    batch: int = field(default=0, compare=False)
    has_positions: bool = field(default=False, compare=False)

    @property
    def is_image(self) -> bool:
        return len(self.frame) == 3

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint8 if self.is_image or self.symbols else np.float32)

    @property
    def observation(self) -> tuple[int, ...]:
        return (*self.frame[:-1], self.frame[-1] * self.stack)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict` and a trip through JSON."""

        def tupled(mapping: dict[str, Any]) -> dict[str, Any]:
            return {k: tuple(v) if isinstance(v, list) else v for k, v in mapping.items()}

        nested: dict[str, Any] = {
            "actions": Actions(**tupled(fields["actions"])),
            "info": {name: InfoEntry(**tupled(entry)) for name, entry in fields["info"].items()},
        }
        return cls(**tupled(fields) | nested)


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


@dataclass(frozen=True)
class Seen:
    """What B environments show: `frames` `[B, *frame]`, and each entry of `Spaces.info`."""

    frames: Array
    info: Mapping[str, Array]


class VectorEnv(abc.ABC):
    """B environments, each of which begins a new episode as soon as one ends.

    The arrays stay the same objects. Each step writes over its rows of them.

    Attributes:
        spaces: What each environment shows and takes.
        size: B.
        seen: What there is to act on. After an episode's end, that is the next one's start.
        final: In the rows whose step ended an episode, what that step led to.
        rewards: float32 `[B]`, as the task gives them.
        terminated: `[B]`, the step ended the episode for good.
        truncated: `[B]`, a time limit cut the episode short. Never with `terminated`.
        positions: `[B, 2]`, where the step led on a map, if `spaces.has_positions`. NaN is unknown.
    """

    spaces: Spaces
    size: int
    seen: Seen
    final: Seen
    rewards: Array
    terminated: Array
    truncated: Array
    positions: Array

    def wait_until_ready(self) -> None:  # noqa: B027
        """Returns once `seen` has the first observations."""

    @abc.abstractmethod
    def start_step(self, rows: slice, actions: Array) -> None:
        """Sets these environments going. Others may be started before they finish."""

    @abc.abstractmethod
    def finish_step(self, rows: slice) -> list[Episode]:
        """Waits for the oldest step under way, and returns the episodes that it ended."""

    @abc.abstractmethod
    def begin_episodes(self) -> None:
        """Abandons every episode under way."""

    def prepare_state(self) -> None:  # noqa: B027
        """Says that a rollout is over, so that `get_state`'s work can go on during training."""

    def get_state(self) -> Any:
        """What a checkpoint needs to bring the episodes under way back; None if it cannot."""
        return None

    def set_state(self, state: Any) -> list[int]:
        """Returns the rows that could not be brought back, and show new episodes instead."""
        return list(range(self.size))

    def close(self) -> None:  # noqa: B027
        """Ends whatever the environments started."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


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

    def stop_all(self, number: int) -> None:
        """Has the others raise `Stopped(number)` at their next exchange, and waits for them."""
