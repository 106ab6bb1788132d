"""The bonus of Badia et al. (2020), "Never Give Up: Learning Directed Exploration Strategies"."""

from dataclasses import replace

from ...batch import Batch
from ...maths.moments import Moments
from ..framework import tf
from ..inputs import Inputs
from ..moments import MomentVariables
from ..runner import Runner
from . import distillation
from .base import Chain, Hooks, Method, RewardOps

MOST = 5.0
_ERROR = "distillation error"


class ErrorStatistics(Hooks):
    def __init__(self) -> None:
        self.moments = MomentVariables("ngu_statistics", ())

    def after_scoring(self, runner: Runner, batch: Batch) -> None:
        self.moments.add(runner, Moments.of(batch.extras[_ERROR].ravel()))


def build(inputs: Inputs, options: distillation.Options) -> RewardOps:
    """r_t = clip(α, 1, 5), which multiplies `--episodic neighbours`.

    α = 1 + (RND's error − its running mean) / its running deviation.
    """
    rnd, statistics = distillation.build(inputs, options), ErrorStatistics()
    mean, variance = statistics.moments.tensors()
    alpha = 1 + (inputs.per_rollout(_ERROR, rnd.reward) - mean) * tf.rsqrt(variance)
    return replace(rnd, reward=tf.clip_by_value(alpha, 1, MOST), hooks=Chain(rnd.hooks, statistics))


_DEFAULTS = {"episodic": "neighbours", "final_obs": 1}

BUILT_IN = {
    "ngu": Method(build, distillation.Options, _DEFAULTS, distillation.settle, stepwise=True)
}
