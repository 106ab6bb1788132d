"""Looks under the wrappers of a user's environment, for what its spaces do not say."""

from collections.abc import Iterator
from typing import Any

import gymnasium

# Gymnasium's, gym's, Stable-Baselines3's and ours.
_STACKERS = ("FrameStackObservation", "FrameStack", "VecFrameStack", "StackedEnv")


def _layers(env: Any) -> Iterator[Any]:
    """An environment and those that it wraps. A batch's first member stands for them all."""
    seen = set()
    while env is not None and id(env) not in seen:
        seen.add(id(env))
        yield env
        is_batch = isinstance(env, gymnasium.vector.SyncVectorEnv)
        env = env.envs[0] if is_batch else getattr(env, "venv" if _is_vec_env(env) else "env", None)


def _is_vec_env(env: Any) -> bool:
    """Whether it is a batch of Stable-Baselines3."""
    return hasattr(type(env), "env_is_wrapped")


def stacks_frames(env: Any) -> bool:
    return any(type(layer).__name__ in _STACKERS for layer in _layers(env))


def is_envpool(env: Any) -> bool:
    return any(hasattr(type(layer), "all_env_ids") for layer in _layers(env))


def attribute(env: Any, name: str) -> Any:
    """The outermost attribute of this name, or None."""
    for layer in _layers(env):
        if isinstance(layer, gymnasium.vector.AsyncVectorEnv):
            return layer.get_attr(name)[0] if layer.call("has_wrapper_attr", name)[0] else None
        if _is_vec_env(layer):
            return layer.get_attr(name, 0)[0] if layer.has_attr(name) else None
        if hasattr(layer, name):
            return getattr(layer, name)
    return attribute(env, "config").get(name) if is_envpool(env) else None
