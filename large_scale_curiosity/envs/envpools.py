"""EnvPool's batches, which differ from Gymnasium's in their seeds and their resets."""

import importlib
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..config import EnvConfig
from ..errors import UsageError, suggestion
from ..interfaces import Array
from .batches import Batched, member_info

PREFIX = "envpool:"
_OURS_TO_SET = {"num_envs": "envs_per_process", "batch_size": "envs_per_process", "seed": "seed"}


def create(config: EnvConfig, pictures: bool) -> Any:
    """The batch that an id names. `Pooled` gives it its size and seeds."""
    import envpool

    name, known = config.env.removeprefix(PREFIX), envpool.list_all_envs()
    if name not in known:
        raise UsageError(f"EnvPool has no environment {name!r}.{suggestion(name, known)}")
    for argument in _OURS_TO_SET.keys() & config.env_args.keys():
        raise UsageError(f"Leave {argument} out of --env_args: --{_OURS_TO_SET[argument]} sets it.")
    render = {"render_mode": "rgb_array"} if pictures else {}
    try:
        return envpool.make_gymnasium(name, **(render | config.env_args))
    except (ImportError, TypeError) as error:
        raise UsageError(f"--env {config.env}: {error}") from None


def recipe(env: Any) -> tuple[Any, tuple[Any, ...]]:
    """A function and its arguments, which make a batch like `env`. It cannot be pickled itself."""
    names = type(env).__name__, type(env.spec).__name__
    homes = [name for name in list(sys.modules) if name.startswith("envpool.")]
    home = next(name for name in homes if vars(sys.modules[name]).get(names[0]) is type(env))
    rendering = {name: value for name, value in vars(env).items() if name.startswith("_render")}
    return _remade, (home, *names, env.config, rendering)


def _remade(
    home: str, pool: str, spec: str, settings: dict[str, Any], rendering: dict[str, Any]
) -> Any:
    classes = vars(importlib.import_module(home))
    env = classes[pool](classes[spec](classes[spec].gen_config(**settings)))
    vars(env).update(rendering)
    return env


class Pooled(Batched):
    """It has one member for each seed."""

    def __init__(self, env: Any, config: EnvConfig, keys: Iterable[str], limit: int) -> None:
        if not hasattr(type(env), "all_env_ids"):
            raise UsageError(
                "EnvPool resets single environments in a way that wrappers do not expect. Pass its "
                "batch without them."
            )
        if env.config["max_num_players"] > 1:
            raise UsageError(f"{config.env} has several players, and we train one.")
        super().__init__(env, config, keys, limit)
        self._size = int(env.num_envs)

    @property
    def size(self) -> int:
        return self._size

    def seed(self, seeds: Sequence[int]) -> None:
        """Makes the batch anew, since its `reset` ignores a seed."""
        make, (*names, settings, rendering) = recipe(self.env)
        size = self._size = len(seeds)
        settings |= {"num_envs": size, "batch_size": size, "env_seed": list(seeds)}
        settings["num_threads"] = min(settings["num_threads"], size)
        self.env = make(*names, settings, rendering)

    def advance(self, actions: Array) -> None:
        super().advance(actions)
        self._actions, self._over = actions, self.ended

    def restart(self, mask: Array) -> None:
        """EnvPool returns only the members that were asked for.

        One that has ended is reset by its next step, which ignores the action. Unlike `reset`,
        that lets a game go on after a lost life.
        """
        over = mask & self._over
        for rows, by_step in ((over.nonzero()[0], True), ((mask & ~over).nonzero()[0], False)):
            if len(rows):
                actions = self._convert(self._actions[rows])
                result = self.env.step(actions, rows) if by_step else self.env.reset(rows)
                self.frames[rows] = self._read(result[0], rows.shape)
                for place, row in enumerate(rows.tolist()):
                    self._first_info[row] = member_info(result[-1], place, self._keys)

    def positions(self) -> Array | None:
        cells = self._info.get("agent_pos", ())  # MiniGrid's, whose rows run downwards.
        return None if np.shape(cells) != (self.size, 2) else np.multiply(cells, (1, -1))

    def pictures(self) -> Sequence[Array] | None:
        if self.env.render_mode != "rgb_array":
            return None
        try:
            return list(self.env.render(np.arange(self.size)))
        except RuntimeError as error:
            if "not implemented" in str(error):
                return None
            raise
