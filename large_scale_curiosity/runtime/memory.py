"""Refuses a run that cannot fit in memory, before it starts."""

import math

from ..config import Config
from ..errors import UsageError
from ..graph.policy import state_sizes
from ..interfaces import Spaces

_BASE = 0.9e9  # TensorFlow, the variables and the parts under way.
_PER_ENV = {"atari": 1.5e6, "maze": 20e6, "gym": 0.0}
_PER_RETRO_ENV = 30e6  # Each has a process.
_FEATURE_BYTES = 4 * 512
_TRAINING_BYTES = 0.5e6  # The activations of one image.


def needed_bytes(config: Config, spaces: Spaces) -> float:
    """A low estimate of what one rank needs."""
    per_step = math.prod(spaces.frame) * spaces.dtype.itemsize + 100
    per_step += 4 * (spaces.sound + spaces.vector)
    kept = 1 + 2 * (config.policy == "errorlstm") + 2 * getattr(config.options, "nthe", 0)
    per_step += kept * _FEATURE_BYTES
    per_env = config.rollout_steps * per_step + _PER_ENV.get(config.env_kind, _PER_RETRO_ENV)
    per_env += 4 * config.nsegs_per_env * sum(state_sizes(config))
    # A recurrent policy trains on a whole segment at once.
    segment = config.nsteps_per_seg * _TRAINING_BYTES * (config.recurrent and spaces.is_image)
    return _BASE + config.envs_per_process * per_env + segment


def check_memory(config: Config, spaces: Spaces, available: float) -> None:
    needed = needed_bytes(config, spaces)
    if needed > available:
        raise UsageError(
            f"A rollout of {config.envs_per_process:,} environments × {config.rollout_steps:,} "
            f"steps needs {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free. "
            "Lower --envs_per_process or --nsteps_per_seg."
        )
