"""Refuses a run that cannot fit in memory, before it starts."""

import math

from ..config import Config
from ..envs import kinds
from ..errors import UsageError
from ..graph.components import chosen, is_stepwise
from ..interfaces import Spaces

_BASE = 0.9e9  # TensorFlow, the variables and the parts under way.
_TRAINING_BYTES = 0.5e6  # The activations of one image.


def needed_bytes(config: Config, spaces: Spaces) -> float:
    """A low estimate of what one rank needs."""
    per_step = math.prod(spaces.frame) * spaces.dtype.itemsize + 100.0
    per_step += sum(4 * math.prod(entry.shape) for entry in spaces.info.values())
    per_step += sum(component.bytes_per_step(config) for component in chosen(config))
    per_env = config.rollout_steps * per_step + kinds.of(config).bytes_per_env
    whole_segments = spaces.is_image and not is_stepwise(config)
    segment = config.nsteps_per_seg * _TRAINING_BYTES if whole_segments else 0
    return _BASE + config.envs_per_process * per_env + segment


def check_memory(config: Config, spaces: Spaces, available: float) -> None:
    needed = needed_bytes(config, spaces)
    if needed > available:
        raise UsageError(
            f"A rollout of {config.envs_per_process:,} environments × {config.rollout_steps:,} "
            f"steps needs {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free. "
            "Lower --envs_per_process or --nsteps_per_seg."
        )
