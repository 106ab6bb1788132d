"""The old gym's spaces as Gymnasium's, and anyone's actions in the forms that we train on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from ..errors import UsageError
from ..interfaces import Actions

_NO_BOUND = np.float64(1e30)  # Many environments write the largest float for infinity.


def modern(space: Any) -> spaces.Space[Any]:
    """The Gymnasium space that equals a space of the old gym, which we know by its name."""
    if isinstance(space, spaces.Space):
        return space
    match type(space).__name__:
        case "Box":
            return spaces.Box(space.low, space.high, space.shape, space.dtype)
        case "Discrete":
            return spaces.Discrete(space.n, start=getattr(space, "start", 0))
        case "MultiDiscrete":
            return spaces.MultiDiscrete(space.nvec)
        case "MultiBinary":
            return spaces.MultiBinary(space.n)
        case "Tuple":
            return spaces.Tuple(map(modern, space.spaces))
        case "Dict":
            return spaces.Dict({key: modern(part) for key, part in space.spaces.items()})
    raise UsageError(f"The space {type(space).__name__} is not supported.")


def adapt_actions(
    space: spaces.Space[Any], batch: tuple[int, ...] = ()
) -> tuple[spaces.Space[Any], Callable[[Any], Any]]:
    """Our action space for `space`, and the function from our actions to its own.

    That function keeps the leading axes `batch`.
    """
    shape = batch + (space.shape or ())
    if isinstance(space, spaces.Discrete):
        first, kind = int(space.start), np.asarray if batch else int
        return spaces.Discrete(space.n), lambda action: kind(action) + first
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        counts = np.broadcast_to(getattr(space, "nvec", 2), space.shape)
        firsts = getattr(space, "start", 0)
        return spaces.MultiDiscrete(counts.ravel()), lambda action: (
            np.reshape(action, shape) + firsts
        ).astype(space.dtype)
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        low = np.where(space.low < -_NO_BOUND, -np.inf, space.low).astype(np.float32).ravel()
        high = np.where(space.high > _NO_BOUND, np.inf, space.high).astype(np.float32).ravel()
        return spaces.Box(low, high), lambda action: np.minimum(
            np.maximum(np.asarray(action, space.dtype).reshape(shape), space.low), space.high
        )
    raise UsageError(
        f"The action space {space} is not supported. Use Discrete, MultiDiscrete, MultiBinary "
        "or a Box of floats."
    )


def actions_of(space: spaces.Space[Any]) -> Actions:
    """Describes a space of `adapt_actions`."""
    if isinstance(space, spaces.Discrete):
        return Actions("discrete", (int(space.n),))
    if isinstance(space, spaces.MultiDiscrete):
        return Actions("multi-discrete", tuple(space.nvec.tolist()))
    assert isinstance(space, spaces.Box)
    return Actions("continuous", low=tuple(space.low.tolist()), high=tuple(space.high.tolist()))
