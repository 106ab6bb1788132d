"""Observations and actions as an environment has them, and how they become the graph's."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from ..config import EnvConfig
from ..envs import layers
from ..envs.gym_spaces import actions_of, adapt_actions, modern
from ..envs.readers import Shape
from ..envs.reading import Path, Reader, readable_parts
from ..errors import UsageError
from ..interfaces import Array, Spaces, State


@contextlib.contextmanager
def naming(argument: str) -> Iterator[None]:
    """Turns a failure to read an argument into a message that names it."""
    try:
        yield
    except KeyError as error:
        raise UsageError(f"{argument} has no entry {error}.") from None
    except (ValueError, TypeError, IndexError, RuntimeError) as error:
        raise UsageError(f"{argument}: {str(error).rstrip('.')}.") from None


def shaped(value: Any, shape: Shape) -> Array:
    """`value`, which may have a last axis of 1 too, as replay buffers give it."""
    array = np.asarray(value)
    if array.shape not in (shape, (*shape, 1)):
        raise ValueError(f"its shape is {list(array.shape)}, where obs asks for {list(shape)}")
    if array.dtype.kind not in "biu" and not np.isfinite(array).all():
        raise ValueError("it has NaN or infinite values")
    return array.reshape(shape)


@dataclass
class Forms:
    """An environment's spaces, with what the environment itself showed of them.

    Attributes:
        parts: The parts of an observation that are read, each by its keys.
        actions: The environment's own action space.
        stacked: The environment stacks its frames itself.
        reading: `read_as` and `colour`.
    """

    parts: dict[Path, spaces.Space[Any]]
    actions: spaces.Space[Any]
    stacked: bool
    reading: dict[str, Any]
    _read: Reader = field(init=False)

    def __post_init__(self) -> None:
        self._read = Reader(self.parts, EnvConfig(**self.reading), self.stacked)
        self._ours = actions_of(adapt_actions(self.actions)[0])

    @classmethod
    def of(cls, observations: Any, actions: Any, config: EnvConfig, env: Any) -> Self:
        parts = readable_parts(modern(observations), config, env)[0]
        reading = {"read_as": config.read_as, "colour": config.colour}
        return cls(parts, modern(actions), layers.stacks_frames(env), reading)

    @classmethod
    def as_read(cls, shown: Spaces) -> Self:
        """For observations that have been read and stacked already, as `make_env` gives them."""
        low, high = (0, 255) if shown.is_image else (0, 1) if shown.symbols else (-np.inf, np.inf)
        observations = spaces.Box(low, high, shown.observation, shown.dtype.type)
        ours, actions = shown.actions, spaces.Space[Any]()
        match ours.kind:
            case "discrete":
                actions = spaces.Discrete(ours.counts[0])
            case "multi-discrete":
                actions = spaces.MultiDiscrete(list(ours.counts))
            case "continuous":
                actions = spaces.Box(*np.array([ours.low, ours.high], np.float32))
        return cls(
            {(): observations}, actions, False, {"read_as": "image"} if shown.is_image else {}
        )

    def spaces(self, stack: int) -> Spaces:
        """What the graph is built for, if an observation's last axis holds `stack` frames."""
        layout = self._read.layout
        if layout.shape[-1] % stack or (layout.image and stack > 1):
            raise UsageError(f"frame_stack={stack} does not fit {layout.description}.")
        frame = (*layout.shape[:-1], layout.shape[-1] // stack)
        return Spaces(frame, stack, self._ours, layout.symbols, layout.image)

    def observations(self, name: str, value: Any, leading: Shape | None = None) -> Array:
        """`[*leading, *observation]`. Unless given, those are the value's one or two first axes."""
        with naming(name):
            arrays = {path: np.asarray(_part(value, path)) for path in self.parts}
            path, first = next(iter(arrays.items()))
            own = self.parts[path].shape or ()
            if leading is None:
                leading = first.shape[: max(first.ndim - len(own), 0)]
                if len(leading) not in (1, 2) or not first.size:
                    wanted = "".join(f", {side}" for side in own)
                    raise ValueError(
                        f"its shape is {list(first.shape)}, not [B{wanted}] or [B, T{wanted}]"
                    )
            return self._read.of_parts(arrays, leading)

    def read_actions(self, value: Any, leading: Shape) -> Array:
        """`[*leading, *action]`, flat, and with choices counted from 0."""
        ours = self._ours
        with naming("actions"):
            array = shaped(value, leading + (self.actions.shape or ()))
            array = (array - getattr(self.actions, "start", 0)).reshape(*leading, *ours.shape)
            actions = array.astype(ours.dtype)
            if ours.counts and np.count_nonzero(actions % ours.counts != array):
                raise ValueError(f"it has values outside {self.actions}")
        return actions

    def get_state(self) -> State:
        return {
            "parts": {path: _space_state(part) for path, part in self.parts.items()},
            "actions": _space_state(self.actions),
            "stacked": self.stacked,
            "reading": self.reading,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        parts = {path: _space_of(part) for path, part in state["parts"].items()}
        return cls(parts, _space_of(state["actions"]), state["stacked"], state["reading"])


def _part(value: Any, path: Path) -> Any:
    """An entry of a batch of observations, which may be a list of single ones."""
    if not path:
        return value
    if isinstance(value, Mapping | tuple):
        return _part(value[path[0]], path[1:])
    if isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
        return [_part(each, path) for each in value]
    raise ValueError(f"it is a {type(value).__name__}, which has no entry {path[0]!r}")


_FIELDS: dict[Any, tuple[str, ...]] = {
    spaces.Box: ("low", "high"),
    spaces.Discrete: ("n", "start"),
    spaces.MultiDiscrete: ("nvec", "start"),
    spaces.MultiBinary: ("n",),
}


def _space_state(space: spaces.Space[Any]) -> State:
    kind = next(kind for kind in _FIELDS if isinstance(space, kind))
    return {"kind": kind.__name__, **{name: getattr(space, name) for name in _FIELDS[kind]}}


def _space_of(state: State) -> spaces.Space[Any]:
    kind = next(kind for kind in _FIELDS if kind.__name__ == state["kind"])
    typed = {"dtype": state["low"].dtype} if kind is spaces.Box else {}
    space: spaces.Space[Any] = kind(**{name: state[name] for name in _FIELDS[kind]}, **typed)
    return space
