"""Makes a user's environment from its id or function, in this process or in a worker."""

import contextlib
import copy
import functools
import importlib
import io
import pickle
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.envs.registration import load_env_creator

from ..config import EnvConfig
from ..errors import UsageError, require_extra
from . import envpools, games

UNREGISTERED = (
    "If a package registers it, pass --env package:id, and for one of EnvPool's, envpool:id. If "
    "your script does, call us from that script, after `gymnasium.register`."
)


def package_of(env_id: str) -> str | None:
    """The package that registers an id, among those that we import without being told to."""
    if env_id.startswith(("MiniGrid-", "BabyAI-")):
        return "minigrid"
    if env_id == "MountainCarCoverage-v0":
        return f"{__package__}.coverage"
    return "ale_py" if games.find_game(env_id) else None


def require_package(env_id: str) -> None:
    """Refuses an id whose package is one of our extras, and is not installed."""
    if env_id.startswith(envpools.PREFIX):
        require_extra("envpool", "envpool", f"--env {env_id}")
    if env_id not in gymnasium.registry and package_of(env_id) == "minigrid":
        require_extra("minigrid", "minigrid", f"--env {env_id}")


def create(config: EnvConfig, pictures: bool) -> Any:
    """The environment as its maker gives it. `pictures` asks an id for its screen."""
    if config.factory is not None:
        return config.factory(**config.env_args)
    if config.env.startswith(envpools.PREFIX):
        return envpools.create(config, pictures)
    module_name, _, name = config.env.rpartition(":")
    if not module_name and name not in gymnasium.registry:
        module_name = package_of(name) or ""
    if module_name:
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            raise UsageError(f"--env {config.env}: {error}.") from None
        if hasattr(module, name):
            return getattr(module, name)(**config.env_args)
        if module_name == "minigrid":
            importlib.import_module(".minigrid_tasks", __package__)
    # What is left is an id, perhaps one that importing the module has just registered.
    render: dict[str, Any] = {"render_mode": "rgb_array"} if pictures else {}
    try:
        return gymnasium.make(name, disable_env_checker=True, **(render | config.env_args))
    except (gymnasium.error.Error, TypeError) as error:
        if pictures and "argument 'render_mode'" in str(error):
            return create(config, pictures=False)  # A video can still show what the agent sees.
        is_unknown = isinstance(error, gymnasium.error.UnregisteredEnv) and not module_name
        hint = f" {UNREGISTERED}" if is_unknown else ""
        raise UsageError(f"--env {config.env}: {error}{hint}") from None


@dataclass(frozen=True)
class Given:
    """The factory of an environment that the user has already made."""

    env: Any

    def __call__(self, **arguments: Any) -> Any:
        if arguments:
            raise UsageError("--env_args needs a function or an id, not a finished environment.")
        return self.env


class _Pickler(cloudpickle.Pickler):
    """Sends a batch that has processes or threads as the arguments that made it."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is gymnasium.vector.AsyncVectorEnv:
            kept = ("env_fns", "shared_memory", "context", "observation_mode", "autoreset_mode")
            return functools.partial(type(value), **{k: getattr(value, k) for k in kept}), ()
        if isinstance(value, gymnasium.vector.VectorEnv) and hasattr(type(value), "all_env_ids"):
            return envpools.recipe(value)
        return super().reducer_override(value)


class CopiedFactory:
    """Calls a new copy of a function each time, and so of whatever the function holds.

    Environments then share nothing, as if each had a process: `lambda: env` works.
    """

    def __init__(self, factory: Callable[..., Any]) -> None:
        try:
            _Pickler(file := io.BytesIO()).dump(factory)
        except Exception as error:
            raise UsageError(
                f"The environment cannot go to a worker: {error}. Pass a function that makes all "
                "of it on each call."
            ) from None
        self._pickled = file.getvalue()

    def __call__(self, **arguments: Any) -> Any:
        return pickle.loads(self._pickled)(**arguments)


def pickled_registry() -> tuple[bytes, ...]:
    """Every id that this process knows, since a function may make any of them.

    One that cannot be pickled is left out, and is an error only if it is then asked for.
    """
    pickled = []
    specs: list[Any] = list(map(copy.copy, gymnasium.registry.values()))
    for spec in specs:
        with contextlib.suppress(Exception):
            if isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
                spec.entry_point = load_env_creator(spec.entry_point)  # A worker has no script.
            pickled.append(cloudpickle.dumps(spec))
    return tuple(pickled)


def register(pickled: tuple[bytes, ...]) -> None:
    """Makes another process's ids known here, over whatever an import has registered since."""
    if pickled:
        gymnasium.registry.update(_unpickled(pickled))


@functools.cache
def _unpickled(pickled: tuple[bytes, ...]) -> dict[str, Any]:
    # A package registers its ids again when the first of its environments imports it.
    warnings.filterwarnings("ignore", ".*Overriding environment")
    specs = []
    for entry in pickled:
        with contextlib.suppress(Exception):
            specs.append(pickle.loads(entry))
    return {spec.id: spec for spec in specs}
