"""What an environment adds to the log, from `info["summary"]`."""

import numbers
from collections.abc import Mapping, Set
from typing import Any

import numpy as np


def summary_of(info: Mapping[str, Any]) -> dict[str, float | set[Any]]:
    """A copy in Python's own types, which the log and a checkpoint both keep as they are."""
    summary = info.get("summary", {})
    if not isinstance(summary, Mapping):
        raise TypeError(f"info['summary'] is {summary!r}, not a dictionary")
    return {str(name): _value(name, value) for name, value in summary.items()}


def _value(name: str, value: Any) -> float | set[Any]:
    if isinstance(value, Set):
        return set(map(_plain, value))
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if not isinstance(value, numbers.Real | np.bool_):
        raise TypeError(f"info['summary'][{name!r}] is {value!r}, neither a number nor a set")
    return float(value)


def _plain(member: Any) -> Any:
    if isinstance(member, tuple):
        return tuple(map(_plain, member))
    member = member.item() if isinstance(member, np.generic) else member
    # NaN equals nothing, so each one would count as a new member.
    return member if type(member) in (bool, int, float, str) and member == member else str(member)
