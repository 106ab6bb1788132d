"""Saves nested Python state as JSON with its arrays beside it. Nothing is pickled."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np

from ..interfaces import Array, State


def write_state(folder: Path, state: State) -> None:
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, bytes):
            return {"$bytes": base64.b64encode(value).decode()}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            name = str(len(arrays))
            arrays[name] = value
            return {"$array": name}
        raise TypeError(f"A checkpoint cannot hold a {type(value).__name__}.")

    (folder / "state.json").write_text(json.dumps(state, default=encode))
    np.savez(folder / "state.npz", **arrays)


def read_state(folder: Path) -> State:
    with np.load(folder / "state.npz", allow_pickle=False) as arrays:

        def decode(mapping: dict[str, Any]) -> dict[str, Any] | bytes | Array:
            if mapping.keys() == {"$bytes"}:
                return base64.b64decode(mapping["$bytes"])
            return arrays[mapping["$array"]] if mapping.keys() == {"$array"} else mapping

        state: State = json.loads((folder / "state.json").read_text(), object_hook=decode)
    return state
