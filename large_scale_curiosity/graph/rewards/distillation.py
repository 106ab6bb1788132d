"""Burda et al. (2018), "Exploration by Random Network Distillation" (RND)."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ...batch import Batch
from ...config import Config
from ...maths.moments import Moments
from ...options import option
from ..dynamics import mean_squared_error
from ..encoders.base import read_entries
from ..encoders.convnet import convnet
from ..framework import Tensor, tf
from ..initialisers import orthogonal
from ..inputs import Inputs
from ..layers import leaky, relu
from ..moments import MomentVariables
from ..runner import Runner
from .base import Hooks, Method, RewardOps, refuse_features

_TARGET = "rnd_target"
_GAIN = math.sqrt(2)


@dataclass(frozen=True)
class Options:
    proportion_of_exp_used_for_predictor_update: float = option(
        1.0, "chance that a transition trains the predictor", low=1e-6, high=1
    )
    warm_up_steps: int | None = option(
        None, "random steps an environment, for the frames' statistics; 6400 in Atari", low=1
    )


class FrameStatistics(Hooks):
    """The running mean and variance of each element of a frame."""

    target: Tensor

    def __init__(self, inputs: Inputs, warm_up_steps: int) -> None:
        self.warm_up_steps = warm_up_steps
        self._final_obs = inputs.config.final_obs
        self._moments = MomentVariables("rnd_statistics", inputs.spaces.frame)

    def standardise(self, inputs: Inputs, frames: Tensor) -> Tensor:
        mean, variance = self._moments.tensors()
        # A pixel that never changes has a variance near 0.
        return inputs.standardise(frames, mean, tf.maximum(tf.sqrt(variance), 1e-8), limit=5.0)

    def warm_up(self, runner: Runner, batch: Batch) -> None:
        seen = Moments(count=0)
        for stacks in batch.next_stacks if self._final_obs else batch.stacks[:, 1:]:
            seen = seen.merge(Moments.of(batch.frames[stacks[:, -1]]))
        self._moments.add(runner, seen)

    def after_scoring(self, runner: Runner, batch: Batch) -> None:
        self.warm_up(runner, batch)
        # Training sees the new statistics, and with them the target stays put for the update.
        batch.extras |= runner.evaluate(batch, {_TARGET: self.target})


def build(inputs: Inputs, options: Options) -> RewardOps:
    """r_t = mse(predictor(x), target(x)), for x the standardised newest frame of o′_t."""
    config, newest = inputs.config, slice(-inputs.spaces.frame[-1], None)
    hooks = Hooks()
    if inputs.spaces.is_image or config.obs_norm == "paper":
        hooks = statistics = FrameStatistics(inputs, options.warm_up_steps or 0)
        x = statistics.standardise(inputs, inputs.raw_next_observations[..., newest])
        target = inputs.replaceable[_TARGET] = tf.stop_gradient(_network(inputs, "rnd target", x))
        statistics.target = target
    else:  # The run's own statistics are running and clipped already.
        x = inputs.next_observations[..., newest]
        target = inputs.per_rollout(_TARGET, _network(inputs, "rnd target", x))
    guess = _network(inputs, "rnd predictor", x, hidden=[config.width] * 2)
    error = loss = mean_squared_error(guess, target)
    proportion = options.proportion_of_exp_used_for_predictor_update
    if proportion < 1:
        # The mean over the kept transitions of the whole minibatch, whose count is at least 1.
        kept = inputs.whole_minibatch(tf.cast(inputs.uniform("kept", 1) < proportion, tf.float32))
        weights = (
            kept[:, 0] * tf.cast(tf.size(kept), tf.float32) / tf.maximum(tf.reduce_sum(kept), 1)
        )
        loss = error * tf.gather(weights, inputs.positions)
    extremes = {"maxfeat": tf.abs(target)}
    return RewardOps(error, {"auxloss": loss}, extremes=extremes, features=target, hooks=hooks)


def _network(inputs: Inputs, scope: str, frames: Tensor, hidden: Sequence[int] = ()) -> Tensor:
    """Three leaky convolutions or, on vectors, a leaky layer. Then ReLU layers and a linear one."""
    net, start = inputs.layers(scope), orthogonal(_GAIN)

    def first(x: Tensor) -> Tensor:
        if x.shape.rank == 3:
            return net.dense(x, net.width, leaky, start=start, name="input")
        return convnet(net, x, start)

    x = read_entries(net, frames, inputs.spaces, first)
    for width in hidden:
        x = net.dense(x, width, relu, start=start)
    return net.dense(x, inputs.config.feature_size, start=start, gain=_GAIN)


def settle(config: Config, given: Collection[str]) -> Config:
    if config.options.warm_up_steps is None:
        config = config.with_options(warm_up_steps=6400 if config.obs_norm == "paper" else 1)
    if config.encoder == "mlp" and "norm_adv" not in given:
        config = replace(config, norm_adv=True)  # Or small tasks' entropy weight drowns the bonus.
    return refuse_features(config, given)


_ALIASES = {
    "opt_featvar": "opt_feat_var",
    **{f"rewint{k}_unnorm": f"rew_int_{k}" for k in ("mean", "max")},
    **{f"rewint{k}_norm": f"rew_int_{k}_norm" for k in ("mean", "max")},
    **{
        f"{what}{head}{moment}": f"{what}{moment}_{head}"
        for what in ("ret", "vpred")
        for head in ("int", "ext")
        for moment in ("mean", "std")
    },
}
_DEFAULTS = {"num_vf": 2, "ext_coeff": 2, "gamma_ext": 0.999, "ext_reward": "sign", "norm_adv": 0}

BUILT_IN = {"rnd": Method(build, Options, _DEFAULTS, settle, stepwise=True, aliases=_ALIASES)}
