"""Training in a process of its own: its command line, and the settings that it will have."""

import dataclasses
import functools
import json
import sys
from collections.abc import Callable, Mapping
from typing import Any

from ..config import Config, EnvConfig
from ..envs import kinds
from ..interfaces import Spaces
from ..reports.terminal import note
from ..runtime.environments import probe
from ..runtime.restoring import with_inherited
from ..settings.resolve import all_options, resolve
from ..store.weights import SavedAgent, read_agent


def configurer() -> Callable[[Mapping[str, Any]], Config]:
    """Tells what training will make of options, reading each checkpoint and environment once."""
    known: dict[str, Spaces] = {}

    @functools.cache
    def read(path: str) -> SavedAgent:
        return dataclasses.replace(read_agent(path, note), values={})

    def configure(given: Mapping[str, Any]) -> Config:
        source = given.get("restore")
        given = with_inherited(read(str(source)), given) if source else given
        config = resolve(given)
        if kinds.of(config).papers:
            return config
        key = repr([getattr(config, field.name) for field in dataclasses.fields(EnvConfig)])
        if key not in known:
            with probe(config) as trial:
                known[key] = trial.spaces
        return resolve(given, spaces=known[key])

    return configure


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """One word for each option, so that no value can be taken for a flag."""
    known = all_options()
    # Parsed first, since YAML's False may stand for the word `off`.
    values = {k: known[k].parse(v) if k in known else v for k, v in options.items()}
    return [
        f"--{name}={json.dumps(value) if isinstance(value, dict) else value}"
        for name, value in values.items()
        if value is not None
    ]


def training_command(options: Mapping[str, Any]) -> list[str]:
    return [sys.executable, "-m", "large_scale_curiosity", "train", *as_flags(options)]
