"""Loads a checkpoint together with its environment, for the commands that play it."""

from collections.abc import Mapping
from typing import Any

from ..interfaces import Comm
from ..reports.terminal import note
from ..runtime import hardware
from ..runtime.agent import Agent
from ..runtime.arena import Arena
from ..runtime.trained_agent import configure, revive
from ..store.weights import read_agent


def load_with_arena(
    path: str, flags: Mapping[str, Any], pictures: bool = False
) -> tuple[Agent, Arena]:
    cores = hardware.claim_share(Comm()).cores
    saved = read_agent(path, note)
    config = configure(saved, flags, with_env=True)
    arena = Arena.surveyed(config, cores, pictures)
    saved.check_fits(arena.survey.spaces, config.env)
    return revive(saved, config, cores, note), arena
