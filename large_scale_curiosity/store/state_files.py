"""Saves nested Python state as JSON with its arrays beside it. No file holds a pickle."""

import base64
import json
import pickle
from collections import Counter, deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from ..errors import UsageError
from ..interfaces import Array, State

_PLAIN = (str, int, float, bool, type(None))
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "$bytes": base64.b64decode,
    "$tuple": tuple,
    "$set": set,
    "$frozenset": frozenset,
    "$dict": dict,
    "$counter": lambda pairs: Counter(dict(pairs)),
    "$deque": lambda pair: deque(*pair),
    "$number": lambda pair: np.dtype(pair[0]).type(pair[1]),
}


class Frozen:
    """A quick copy, in memory, of state that its owner may go on changing."""

    def __init__(self, value: Any) -> None:
        self._bytes = cloudpickle.dumps(value)

    def thaw(self) -> Any:
        return pickle.loads(self._bytes)

    def check(self) -> None:
        """Refuses now what a checkpoint could not hold later."""
        encoded(self, {})


def encoded(value: Any, arrays: dict[str, Array]) -> Any:
    """JSON has only lists, and dicts with text for keys, so the other types get a tag."""
    if type(value) in _PLAIN:
        return value

    def each(items: Any) -> list[Any]:
        return [encoded(item, arrays) for item in items]

    if isinstance(value, Frozen):
        return encoded(value.thaw(), arrays)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[name := str(len(arrays))] = value
        return {"$array": name}
    if isinstance(value, np.integer | np.floating | np.bool_):
        return {"$number": [value.dtype.name, value.item()]}
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, dict):
        is_counter = isinstance(value, Counter)
        if is_counter or not all(type(key) is str and key[:1] != "$" for key in value):
            return {"$counter" if is_counter else "$dict": [each(pair) for pair in value.items()]}
        return dict(zip(value, each(value.values()), strict=True))
    if isinstance(value, deque):
        return {"$deque": [each(value), value.maxlen]}
    for kind in (tuple, set, frozenset):
        if isinstance(value, kind):
            return {f"${kind.__name__}": each(value)}
    if isinstance(value, list):
        return each(value)
    if isinstance(value, _PLAIN):
        return value
    raise UsageError(
        f"A checkpoint cannot hold a {type(value).__name__}. It takes numbers, text, bytes and "
        "arrays, in lists, tuples, sets, dicts, Counters and deques."
    )


def write_state(folder: Path, state: State) -> None:
    arrays: dict[str, Any] = {}
    (folder / "state.json").write_text(json.dumps(encoded(state, arrays)))
    np.savez(folder / "state.npz", **arrays)


def read_state(folder: Path) -> State:
    with np.load(folder / "state.npz", allow_pickle=False) as arrays:
        return decoded((folder / "state.json").read_bytes(), arrays)


def decoded(text: bytes, arrays: Mapping[str, Array]) -> State:
    """The inverse of `encoded` and a trip through JSON."""
    decoders = _DECODERS | {"$array": arrays.__getitem__}

    def decode(mapping: dict[str, Any]) -> Any:
        tag = next(iter(mapping), "")
        return decoders[tag](mapping[tag]) if len(mapping) == 1 and tag in decoders else mapping

    state: State = json.loads(text, object_hook=decode)
    return state
