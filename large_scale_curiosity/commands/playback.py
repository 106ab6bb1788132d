"""Loads a checkpoint together with its environment, for the commands that play it."""

import sys
from collections.abc import Mapping
from typing import Any

from ..interfaces import Comm
from ..runtime import hardware
from ..runtime.agent import Agent
from ..runtime.arena import Arena
from ..runtime.trained_agent import configure, revive
from ..store.weights import read_agent


def note(message: str) -> None:
    """Standard output is kept for the result."""
    print(message, file=sys.stderr)


def load_with_arena(
    path: str, flags: Mapping[str, Any], pictures: bool = False
) -> tuple[Agent, Arena]:
    cores = hardware.claim_share(Comm()).cores
    saved = read_agent(path, note)
    config = configure(saved, flags, with_env=True)
    arena = Arena.surveyed(config, cores, pictures)
    saved.check_fits(arena.survey.spaces, config.env)
    return revive(saved, config, cores, note), arena
