"""Reads format 1's spaces and state as today's. `settings.migrations` has its flags."""

from typing import Any

import numpy as np

from ..interfaces import VECTOR, State

_INFO = {"vector": VECTOR, "sound": "sound"}


def spaces_from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """It had a field for each of the two entries of `info` that could be read."""
    info = {new: {"shape": [fields[old]]} for old, new in _INFO.items() if fields.get(old)}
    return {name: value for name, value in fields.items() if name not in _INFO} | {"info": info}


def state_from_format_1(state: State) -> State:
    return state | {"ranks": [_rank(rank) for rank in state["ranks"]]}


def _rank(state: State) -> State:
    """Its generators are dropped: draws now follow from the update's number."""
    rollout, learner = state["rollout"], state["learner"]
    latest = rollout["latest"]
    # It kept the last frames whatever their episode, and the age of the present one.
    depth = latest["frames"].shape[1]
    slots = np.maximum(np.arange(depth), depth - 1 - latest["ages"])
    carried = ("starts", "previous_actions", "previous_rewards")
    return {
        "updates": state["updates"],
        "timesteps": state["timesteps"],
        "rollout": {
            "frames": latest["frames"][np.arange(len(slots))[:, None], slots],
            "info": {new: latest[old][:, 0] for old, new in _INFO.items() if old in latest},
            "acting": {name: latest[name] for name in carried} | {"state": rollout["recurrent"]},
            "envs": rollout["envs"],
        },
        "scaler": learner["scaler"],
        "method": {"state": _method(learner["method"])},
    }


def _method(state: State) -> State:
    """Patience kept φ(o_0) to φ(o_T) of each rollout as one array."""
    history = state.get("history")
    for old in history if isinstance(history, list) else ():
        if isinstance(old, dict) and old.keys() == {"features", "error", "actions"}:
            old |= {"features": old["features"][:, :-1], "next_features": old["features"][:, 1:]}
    return state
