"""Curiosity-driven reinforcement learning (Burda et al., 2018) and its descendants.

The public names load on first use, so importing the package costs nothing and leaves
TensorFlow alone.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .commands.train import train
    from .envs.stacked import make_env
    from .errors import RunError, UsageError
    from .graph.encoders import register_encoder
    from .graph.episodic import register_episodic
    from .graph.features import register_features
    from .graph.policies import register_policy
    from .graph.rewards import register_method
    from .runtime.trained_agent import load_agent

__version__ = "0.1.0"
__all__ = [
    "RunError",
    "UsageError",
    "load_agent",
    "make_env",
    "register_encoder",
    "register_episodic",
    "register_features",
    "register_method",
    "register_policy",
    "train",
]

_HOMES = {
    "RunError": ".errors",
    "UsageError": ".errors",
    "load_agent": ".runtime.trained_agent",
    "make_env": ".envs.stacked",
    "register_encoder": ".graph.encoders",
    "register_episodic": ".graph.episodic",
    "register_features": ".graph.features",
    "register_method": ".graph.rewards",
    "register_policy": ".graph.policies",
    "train": ".commands.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
