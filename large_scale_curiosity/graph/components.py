"""The four registries together."""

from typing import Any

from ..config import Config
from ..interfaces import VECTOR, Spaces
from .encoders import ENCODERS
from .features import FEATURE_SPACES
from .policies import POLICIES
from .registry import Component, Registry
from .rewards import METHODS

REGISTRIES: tuple[Registry[Any], ...] = (METHODS, FEATURE_SPACES, POLICIES, ENCODERS)


def chosen(config: Config) -> list[Component]:
    return [registry.of(config) for registry in REGISTRIES]


def check_spaces(config: Config, spaces: Spaces) -> None:
    """Refuses settings that this environment cannot serve. It loads no TensorFlow."""
    for component in chosen(config):
        component.check_spaces(config, spaces)
    METHODS.of(config).check_info(config, spaces)


def wanted_info(config: Config) -> tuple[str, ...]:
    """The entries of `info` that the agent reads."""
    return (*METHODS.of(config).info(config), *([VECTOR] if config.aux_input else []))


def is_stepwise(config: Config) -> bool:
    """Whether every loss at a step reads that step alone, so that segments may be cut."""
    return METHODS.of(config).stepwise and not POLICIES.of(config).recurrent
