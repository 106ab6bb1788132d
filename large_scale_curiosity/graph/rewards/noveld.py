"""Zhang et al. (2021), "NovelD: A Simple yet Effective Exploration Criterion"."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...options import option
from ..encoders import encode
from ..framework import Tensor, tf
from ..inputs import Inputs
from ..layers import length, relu
from .base import Method, RewardOps, refuse_features


@dataclass(frozen=True)
class Options:
    noveld_alpha: float = option(0.5, "α: the share of o's novelty taken from o′'s", low=0, high=1)


def build(inputs: Inputs, options: Options) -> RewardOps:
    """r_t = max(n(o′_t) − α n(o_t), 0), which `--episodic first_visit` pays once an episode.

    n = ‖predictor − target‖, where both read one frozen encoder. The loss is n(o′_t).
    """
    width, size = inputs.config.width, inputs.config.feature_size

    def head(scope: str, x: Tensor, hidden: Sequence[int]) -> Tensor:
        net = inputs.layers(scope)
        for units in hidden:
            x = net.dense(x, units, relu)
        return net.dense(x, size)

    def novelty(name: str, encoded: Tensor) -> Tensor:
        x = inputs.per_rollout(f"{name} encoded", encoded)
        target = inputs.per_rollout(f"{name} target", head("noveld target", x, [size] * 3))
        return length(head("noveld predictor", x, [2 * width, 2 * width, size, size]) - target)

    encoded = inputs.pairs(encode(inputs, "noveld encoder", inputs.distinct, width, relu))
    before, after = novelty("present", encoded[0]), novelty("next", encoded[1])
    return RewardOps(tf.nn.relu(after - options.noveld_alpha * before), {"novelty": after})


_DEFAULTS = {"episodic": "first_visit", "final_obs": 1}

BUILT_IN = {"noveld": Method(build, Options, _DEFAULTS, refuse_features, stepwise=True)}
