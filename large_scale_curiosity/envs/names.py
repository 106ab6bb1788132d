"""Settles which environment the user means, before any is made."""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any

import gymnasium

from ..config import RETRO_KINDS, EnvConfig
from ..errors import UsageError, require_extra, suggestion
from ..options import declared
from . import factories, games
from .envpools import PREFIX

PYTHON_FACTORY = "python:factory"
"""Stands in the saved configuration for a function that was passed to `train`."""

_FIXED_NAMES = {"mario": "SuperMarioBros-Nes", "retro_multi": "Pong-Atari2600", "maze": "MyWayHome"}
_KINDS_OF_FLAG = {
    **dict.fromkeys(("emulator", "noop_max", "stickyAtari", "sticky_env"), ("atari",)),
    **dict.fromkeys(("pixelNoise", "randomBoxNoise"), ("atari",)),
    **dict.fromkeys(("env_args", "obs_key", "read_as", "vector_key"), ("gym",)),
    "rom": RETRO_KINDS,
    "level": ("mario", "retro"),
    "tv": ("maze",),
}


def runs_code(env: str) -> bool:
    """Whether making this environment imports a module that the name chooses."""
    module, colon, name = env.rpartition(":")
    return bool(colon) and module not in (factories.package_of(name), "envpool")


def same_env(first: str, second: str) -> bool:
    """Whether two names may mean one environment, as `Id` and `package:Id` do.

    A function that was passed to `train` has no name to compare, and may be given in either form.
    """
    if PYTHON_FACTORY in (first, second):
        return ":" in first and ":" in second
    if first.startswith(PREFIX) != second.startswith(PREFIX):
        return False
    return first == second or first.partition(":")[2] == second or second.partition(":")[2] == first


def factory_of(env: Any) -> Callable[..., Any] | None:
    """The function that makes what `train` or `make_env` was given. None if that is a name."""
    if hasattr(env, "step") and not isinstance(env, type):
        return factories.Given(env)
    return env if callable(env) else None


def names_env(flags: Collection[str]) -> bool:
    """Whether these flags choose an environment."""
    return "env" in flags or "env_kind" in flags


def settle_env[C: EnvConfig](config: C, given: Collection[str], info: Collection[str] = ()) -> C:
    """Fills in the kind, full name, emulator and limits.

    Args:
        config: The settings so far.
        given: The flags that the user set.
        info: The entries of `info` that the method reads.
    """
    kind = config.env_kind if "env_kind" in given else _kind_of(config.env)
    if kind == "robopong":
        raise UsageError(
            "--env_kind robopong is not available: its simulator, Roboschool, installs on no "
            "current Python."
        )
    if kind != "gym":
        if config.colour and "colour" in given:
            raise UsageError(f"--colour is for --env_kind gym, not {kind}.")
        # These kinds are read in one way, which is the same in every format.
        read_as = "auto" if config.read_as == "format1" else config.read_as
        config = dataclasses.replace(config, colour=False, read_as=read_as)
    for flag, kinds in _KINDS_OF_FLAG.items():
        if kind not in kinds and getattr(config, flag) != declared(EnvConfig)[flag].default:
            raise UsageError(f"--{flag} is for --env_kind {' or '.join(kinds)}, not {kind}.")
    if kind == "atari":
        return _settle_atari(_with_sound(config, given) if "sound" in info else config)
    if kind in ("gym", "retro") and "env" not in given:
        raise UsageError(f"--env_kind {kind} needs --env to name the environment.")
    game = config.env != EnvConfig.env and games.find_game(config.env)
    if kind in _FIXED_NAMES and game and (kind, game) != ("retro_multi", "Pong"):
        raise UsageError(f"--env_kind {kind} plays {_FIXED_NAMES[kind]}, not {game}.")
    if kind == "maze":
        require_extra("vizdoom", "maze", "--env_kind maze")
    elif kind == "gym":
        factories.require_package(config.env)
    else:
        require_extra("stable_retro", "retro", f"--env_kind {kind}")
    return dataclasses.replace(
        config,
        env_kind=kind,
        env=_FIXED_NAMES.get(kind, config.env),
        max_episode_steps=config.max_episode_steps if "max_episode_steps" in given else 0,
    )


def _with_sound[C: EnvConfig](config: C, given: Collection[str]) -> C:
    if config.emulator == "atari-py" and "emulator" in given:
        raise UsageError("atari-py has no sound, which this method needs. Use --emulator ale-py.")
    return dataclasses.replace(config, emulator="ale-py")


def _settle_atari[C: EnvConfig](config: C) -> C:
    game = games.game_of(config.env)
    if protocol := games.other_protocol(config.env):
        raise UsageError(
            f"{config.env} means {protocol}, which is not the paper's protocol. For the paper's, "
            f"pass --env {game}, to which --stickyAtari adds sticky actions. For Gymnasium's own "
            f"environment, pass --env_kind gym --env {config.env}."
        )
    if config.stickyAtari and config.noop_max not in (0, EnvConfig.noop_max):
        raise UsageError("--stickyAtari has no no-op starts, so leave out --noop_max.")
    return dataclasses.replace(
        config,
        env_kind="atari",
        env=games.paper_id(game),
        emulator=games.choose_emulator(config.emulator, game),
        noop_max=0 if config.stickyAtari else config.noop_max,
    )


def is_atari(env: str) -> bool:
    """An exact id comes first, since Blackjack-v1 also looks like the name of a cartridge."""
    registered = gymnasium.registry.get(env)
    is_other = registered is not None and "ale_py" not in str(registered.entry_point)
    return bool(games.find_game(env)) and not is_other


def _kind_of(env: str) -> str:
    if ":" in env:
        return "gym"
    if is_atari(env):
        return "atari"
    if env in gymnasium.registry or factories.package_of(env):
        return "gym"
    hint = games.nearest_game(env) or suggestion(env, gymnasium.registry)
    hint = hint or f" {factories.UNREGISTERED}"
    raise UsageError(f"There is no Atari game or Gymnasium environment {env!r}.{hint}")
