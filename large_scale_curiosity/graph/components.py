"""The registries together."""

from typing import Any

from .. import digests
from ..config import Config
from ..errors import UsageError
from ..interfaces import VECTOR, Spaces
from .encoders import ENCODERS
from .episodic import EPISODIC
from .features import FEATURE_SPACES
from .policies import POLICIES
from .registry import Component, Registry
from .rewards import METHODS

REGISTRIES: tuple[Registry[Any], ...] = (METHODS, EPISODIC, FEATURE_SPACES, POLICIES, ENCODERS)


def chosen(config: Config) -> list[Component]:
    return [registry.of(config) for registry in REGISTRIES]


def check_spaces(config: Config, spaces: Spaces) -> None:
    """Refuses settings that this environment cannot serve. It loads no TensorFlow."""
    for component in chosen(config):
        component.check_spaces(config, spaces)
    for registry in (METHODS, EPISODIC):
        for name in set(registry.of(config).info(config)) - spaces.info.keys():
            key = name.removeprefix(digests.PREFIX)
            raise UsageError(
                f"--{registry.flag} {getattr(config, registry.flag)} reads info[{key!r}], which "
                f"{config.env} does not give{' as numbers' if key == name else ''}."
            )


def bonus_info(config: Config) -> tuple[str, ...]:
    """The entries of `info` that the bonus reads."""
    return (*METHODS.of(config).info(config), *EPISODIC.of(config).info(config))


def wanted_info(config: Config) -> tuple[str, ...]:
    """The entries of `info` that the agent reads."""
    return (*bonus_info(config), *([VECTOR] if config.aux_input else []))


def is_stepwise(config: Config) -> bool:
    """Whether every loss at a step reads that step alone, so that segments may be cut."""
    bonus = METHODS.of(config).stepwise and EPISODIC.of(config).stepwise
    return bonus and not POLICIES.of(config).recurrent
