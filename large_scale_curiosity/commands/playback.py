"""Loads a checkpoint together with its environment, for the commands that play it."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping
from typing import Any

from ..config import Config
from ..envs import kinds
from ..interfaces import Comm
from ..reports.terminal import note
from ..runtime import hardware
from ..runtime.agent import Agent
from ..runtime.environments import EnvFactory
from ..runtime.trained_agent import configure, revive
from ..store import folder as folders
from ..store.locate import run_of
from ..store.weights import SavedAgent, read_agent


@contextlib.contextmanager
def load_with_env(
    path: str | os.PathLike[str], flags: Mapping[str, Any], for_video: bool = False
) -> Iterator[tuple[Agent, EnvFactory]]:
    cores = hardware.claim_share(Comm()).cores
    saved = read_agent(path, note)
    config = _with_rom(configure(saved, flags, with_env=True), saved)
    factory = EnvFactory.probed(config, cores, for_video)
    saved.check_fits(factory.spaces, config.env)
    agent = revive(saved, config, cores, note)
    with contextlib.closing(agent.session):
        yield agent, factory


def _with_rom(config: Config, saved: SavedAgent) -> Config:
    """A checkpoint does not say where its game's ROM is, but its run's folder does."""
    run = run_of(saved.prefix)
    if config.rom or not kinds.of(config).needs_rom:
        return config
    flags = folders.read_flags(run) if folders.holds_our_run(run) else {}
    is_same_game = flags.get("env") == config.env
    return dataclasses.replace(config, rom=flags.get("rom", "")) if is_same_game else config
