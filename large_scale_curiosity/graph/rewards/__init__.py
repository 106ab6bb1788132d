"""The registry of reward methods. A method is a module with a `METHOD`, and a line here."""

import functools
import importlib
import importlib.metadata

from ...errors import UsageError, suggestion
from .base import Hooks, Method, RewardOps, Runner

__all__ = ["Hooks", "Method", "RewardOps", "Runner", "method", "method_names", "register_method"]

_MODULES = {
    "prediction": "prediction",
    "db": "bottleneck",
    "vdm": "variational",
    "disagreement": "disagreement",
    "rnd": "distillation",
    "multistep": "multistep",
    "patience": "patience",
    "audio": "audio",
    "none": "extrinsic",
}
ENTRY_POINTS = "large_scale_curiosity.methods"
"""The group under which an installed package offers methods to `--method`."""

_registered: dict[str, Method] = {}


def register_method(name: str, method: Method) -> None:
    """Offers a method to `train` and `load_agent` in this process, in any letter case."""
    name = name.strip().lower()
    if name in _MODULES:
        raise UsageError(f"The method {name} is built in. Choose another name.")
    _registered[name] = method


@functools.cache
def _installed() -> dict[str, importlib.metadata.EntryPoint]:
    entries = importlib.metadata.entry_points(group=ENTRY_POINTS)
    return {entry.name.lower(): entry for entry in entries}


def method_names() -> list[str]:
    return list(dict.fromkeys([*_MODULES, *_registered, *sorted(_installed())]))


def method(name: str) -> Method:
    found: Method
    if name in _MODULES:
        found = importlib.import_module(f".{_MODULES[name]}", __name__).METHOD
        return found
    if name in _registered:
        return _registered[name]
    if name in _installed():
        found = _installed()[name].load()
        return found
    names = method_names()
    raise UsageError(
        f"--method must be one of {', '.join(names)}, not {name!r}.{suggestion(name, names)}"
    )
