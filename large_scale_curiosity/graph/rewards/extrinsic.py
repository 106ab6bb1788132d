"""No curiosity: plain PPO on the game's reward."""

from collections.abc import Collection

from ...config import Config, NoOptions
from ...errors import UsageError
from ..inputs import Inputs
from .base import Method, RewardOps, refuse_features


def build(inputs: Inputs, options: NoOptions) -> RewardOps:
    return RewardOps()


def settle(config: Config, given: Collection[str]) -> Config:
    if config.int_coeff or config.num_vf == 2:
        raise UsageError("--method none has no intrinsic reward for --int_coeff or --num_vf 2.")
    return refuse_features(config, given)


_DEFAULTS = {"ext_coeff": 1, "int_coeff": 0, "use_news": 1}

BUILT_IN = {"none": Method(build, defaults=_DEFAULTS, settle=settle, stepwise=True)}
