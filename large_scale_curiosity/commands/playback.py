"""Loads a checkpoint together with its environment, for the commands that play it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..config import RETRO_KINDS, Config
from ..interfaces import Comm
from ..reports.terminal import note
from ..runtime import hardware
from ..runtime.agent import Agent
from ..runtime.arena import Arena
from ..runtime.trained_agent import configure, revive
from ..store import folder as folders
from ..store.locate import run_of
from ..store.weights import SavedAgent, read_agent


def load_with_arena(
    path: str, flags: Mapping[str, Any], pictures: bool = False
) -> tuple[Agent, Arena]:
    cores = hardware.claim_share(Comm()).cores
    saved = read_agent(path, note)
    config = _with_rom(configure(saved, flags, with_env=True), saved)
    arena = Arena.surveyed(config, cores, pictures)
    saved.check_fits(arena.survey.spaces, config.env)
    return revive(saved, config, cores, note), arena


def _with_rom(config: Config, saved: SavedAgent) -> Config:
    """A checkpoint does not say where its game's ROM is, but its run's folder does."""
    run = run_of(saved.prefix)
    if config.rom or config.env_kind not in RETRO_KINDS:
        return config
    flags = folders.read_flags(run) if folders.holds_our_run(run) else {}
    is_same_game = flags.get("env") == config.env
    return dataclasses.replace(config, rom=flags.get("rom", "")) if is_same_game else config
