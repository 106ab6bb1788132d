"""Factors on a starting value, by the progress p from 0 to 1 towards a horizon."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import UsageError, suggestion

_DECAY_STEPS = 1e5


def _constant(p: float, steps: int) -> float:
    return 1.0


def _linear(p: float, steps: int, end: float = 0.0) -> float:
    return 1 - p + p * end


def _exponential(p: float, steps: int, decay: float, floor: float = 0.0) -> float:
    return max(math.pow(1 - decay, steps / _DECAY_STEPS), floor)


def _middle_drop(p: float, steps: int) -> float:
    return 1 - p if 1 - p >= 0.75 else 0.075


def _double_linear_con(p: float, steps: int) -> float:
    return max(1 - 2 * p, 0.125)


def _double_middle_drop(p: float, steps: int) -> float:
    return _middle_drop(p, steps) if 1 - p >= 0.25 else 0.125


_SHAPES: dict[str, Callable[..., float]] = {
    "constant": _constant,
    "linear": _linear,
    "exponential": _exponential,
    "middle_drop": _middle_drop,
    "double_linear_con": _double_linear_con,
    "double_middle_drop": _double_middle_drop,
}


def schedule(text: str, horizon: int) -> Callable[[int], float]:
    """Parses `name[:number…]`, such as `linear:0.1`, into a function of the steps taken."""
    name, *words = text.strip().lower().split(":")
    if name not in _SHAPES:
        hint = suggestion(name, _SHAPES)
        raise UsageError(f"{text!r} is no schedule; there are {', '.join(_SHAPES)}.{hint}")
    shape = _SHAPES[name]
    try:
        numbers = [float(word) for word in words]
        shape(0.5, 1, *numbers)
        if not all(0 <= number < math.inf for number in numbers):
            raise ValueError
    except TypeError, ValueError:
        raise UsageError(
            f"The schedule {text!r} has the wrong numbers. Only linear[:END] and "
            "exponential:DECAY[:FLOOR] take any; none is negative, and DECAY is at most 1."
        ) from None
    return lambda steps: shape(min(steps / horizon, 1.0), steps, *numbers)


def horizon_in_use(flags: Mapping[str, Any]) -> int:
    """The steps over which a run's p goes from 0 to 1, or 0 if none of its schedules reads p."""
    texts = [str(value) for name, value in flags.items() if name.endswith("_schedule")]
    if all(text.strip().lower().startswith(("constant", "exponential")) for text in texts):
        return 0
    return flags.get("schedule_steps") or flags.get("num_timesteps") or 0
