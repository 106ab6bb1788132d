"""What the rest of the program needs to know of each kind of environment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..config import RETRO_KINDS, EnvConfig


@dataclass(frozen=True)
class Kind:
    """A kind of environment.

    Attributes:
        bytes_per_env: The memory that one takes, as far as we know it.
        papers: It is one of the paper's, or stands in for one, and keeps the paper's behaviour.
        frames_per_step: The emulator's frames in a step, if it has any.
        needs_rom: `--rom` names its game's file.
        needs_own_process: Its emulator allows one instance in a process.
        has_screen: It is sure to give `SCREEN`. Otherwise only a probe can tell.
    """

    bytes_per_env: float
    papers: bool = True
    frames_per_step: int | None = 4
    needs_rom: bool = False
    needs_own_process: bool = False
    has_screen: bool = True


_KINDS = {
    "atari": Kind(1.5e6),
    "maze": Kind(20e6),
    **dict.fromkeys(RETRO_KINDS, Kind(30e6, needs_rom=True, needs_own_process=True)),
    "gym": Kind(0.0, papers=False, frames_per_step=None, has_screen=False),
}


def of(config: EnvConfig) -> Kind:
    """The kind of a settled configuration."""
    return of_flags({"env_kind": config.env_kind})


def of_flags(flags: Mapping[str, Any]) -> Kind:
    """The kind that a run's saved flags record. The 2018 program's runs record none."""
    return _KINDS.get(str(flags.get("env_kind")), _KINDS["atari"])
