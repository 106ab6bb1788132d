"""Curiosity-driven reinforcement learning (Burda et al., 2018) and its descendants.

The public names load on first use, so importing the package costs nothing and leaves
TensorFlow alone.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .commands.evaluate import evaluate
    from .commands.explore import explore, surprises
    from .commands.plot import plot
    from .commands.train import train
    from .commands.video import video
    from .envs.stacked import make_env
    from .errors import RunError, UsageError
    from .graph.encoders import register_encoder
    from .graph.episodic import register_episodic
    from .graph.features import register_features
    from .graph.policies import register_policy
    from .graph.rewards import register_method
    from .runtime.trained_agent import load_agent
    from .standalone.bonus import Bonus
    from .standalone.making import load_bonus, make_bonus
    from .standalone.wrappers import add_bonus
    from .store.run_curves import read_log

__version__ = "0.2.0"
__all__ = [
    "Bonus",
    "RunError",
    "UsageError",
    "add_bonus",
    "evaluate",
    "explore",
    "load_agent",
    "load_bonus",
    "make_bonus",
    "make_env",
    "plot",
    "read_log",
    "register_encoder",
    "register_episodic",
    "register_features",
    "register_method",
    "register_policy",
    "surprises",
    "train",
    "video",
]

_HOMES = {
    "Bonus": ".standalone.bonus",
    "RunError": ".errors",
    "UsageError": ".errors",
    "add_bonus": ".standalone.wrappers",
    "evaluate": ".commands.evaluate",
    "explore": ".commands.explore",
    "load_agent": ".runtime.trained_agent",
    "load_bonus": ".standalone.making",
    "make_bonus": ".standalone.making",
    "make_env": ".envs.stacked",
    "plot": ".commands.plot",
    "read_log": ".store.run_curves",
    "register_encoder": ".graph.encoders",
    "register_episodic": ".graph.episodic",
    "register_features": ".graph.features",
    "register_method": ".graph.rewards",
    "register_policy": ".graph.policies",
    "surprises": ".commands.explore",
    "train": ".commands.train",
    "video": ".commands.video",
}

if not TYPE_CHECKING:  # Or a type checker would take any misspelt name.

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
