"""The agent's place on a map, (x, y) with y upwards, from an environment's `info`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..interfaces import Array

type Position = tuple[float, float]
NOWHERE = math.nan, math.nan


def position_of(value: Any) -> Position:
    """The first two numbers of `info["position"]`. Anything else there is the user's own affair."""
    try:
        numbers = np.asarray(value, float).ravel().tolist()
        return numbers[0], numbers[1] if numbers[1:] else 0.0
    except TypeError, ValueError, IndexError:
        return NOWHERE


def positions_of(info: Mapping[str, Any]) -> Array | None:
    """`[N, 2]`, from a batch's `info`."""
    if (values := info.get("position")) is None or isinstance(values, Mapping):
        return None
    positions = np.array([position_of(value) for value in values])
    positions[~np.asarray(info.get("_position", True), bool)] = NOWHERE
    return positions
