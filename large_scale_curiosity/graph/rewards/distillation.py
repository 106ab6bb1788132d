"""Burda et al. (2018), "Exploration by Random Network Distillation" (RND)."""

import math
from dataclasses import dataclass

import numpy as np

from ...interfaces import Batch
from ...maths.moments import Moments
from ...options import option
from ..changes import Pick
from ..framework import Tensor, tf
from ..initialisers import constant, orthogonal
from ..inputs import Inputs
from ..layers import Activation, leaky, linear, on_rows, relu, without_first
from ..networks import WIDTH, View, convnet, convnet_shapes, mean_squared_error
from .base import Hooks, Method, RewardOps, Runner, refuse_features

_TARGET = "rnd_target"
_START = orthogonal(math.sqrt(2))


@dataclass(frozen=True)
class Options:
    proportion_of_exp_used_for_predictor_update: float = option(
        1.0, "chance that a transition trains the predictor", low=1e-6, high=1
    )
    warm_up_steps: int = option(6400, "random steps an environment, for the statistics", low=1)


class FrameStatistics(Hooks):
    """The running mean and variance of each element of a frame, kept in variables."""

    target: Tensor

    def __init__(self, inputs: Inputs, warm_up_steps: int) -> None:
        self.warm_up_steps = warm_up_steps
        self._stack = inputs.spaces.stack
        prior, frame = Moments(), inputs.spaces.frame
        starts = {
            "mean": np.full(frame, prior.mean),
            "variance": np.full(frame, prior.variance),
            "count": np.float64(prior.count),
        }
        self._variables = {
            name: tf.Variable(start, trainable=False, name=f"rnd_statistics/{name}")
            for name, start in starts.items()
        }

    def standardise(self, pixels: Tensor, pick: Pick) -> Tensor:
        mean, variance = (tf.cast(self._variables[k], tf.float32) for k in ("mean", "variance"))
        # A pixel that never changes has a variance near 0.
        deviation = tf.maximum(tf.sqrt(variance), 1e-8)
        return tf.clip_by_value((pixels - pick(mean)) / pick(deviation), -5.0, 5.0)

    def warm_up(self, runner: Runner, batch: Batch) -> None:
        seen = Moments(count=0)
        for frames in batch.arrays["frames"][:, self._stack :]:
            seen = seen.merge(Moments.of(frames))
        merged = Moments(**runner.run(self._variables)).merge(seen.over_ranks(runner.comm))
        setters = {name: variable.initializer for name, variable in self._variables.items()}
        runner.run(setters, {op.inputs[1]: getattr(merged, name) for name, op in setters.items()})

    def after_scoring(self, runner: Runner, batch: Batch) -> None:
        self.warm_up(runner, batch)
        # Training sees the new statistics, and with them the target stays put for the update.
        batch.arrays |= runner.evaluate(batch, {_TARGET: self.target})


def build(inputs: Inputs, options: Options) -> RewardOps:
    """r_t = mse(predictor(x), target(x)), for x the standardised newest frame of o_{t+1}."""
    statistics = FrameStatistics(inputs, options.warm_up_steps)
    x = inputs.view_of(inputs.newest_frames, statistics.standardise)
    target = _dense(inputs, "fc1r", _trunk(inputs, "r", x), linear)
    target = tf.stop_gradient(without_first(target))
    statistics.target = inputs.feeds[_TARGET] = target
    guess = _trunk(inputs, "rp_pred", x)
    for number, activation in enumerate((relu, relu, linear), 1):
        guess = _dense(inputs, f"fc1r_hat{number}_pred", guess, activation)
    error = loss = mean_squared_error(without_first(guess), target)
    proportion = options.proportion_of_exp_used_for_predictor_update
    if proportion < 1:
        # The mean over the kept transitions of the whole minibatch, whose count is at least 1.
        kept = inputs.whole_minibatch(tf.cast(inputs.uniform("kept", 1) < proportion, tf.float32))
        weights = (
            kept[:, 0] * tf.cast(tf.size(kept), tf.float32) / tf.maximum(tf.reduce_sum(kept), 1)
        )
        loss = error * tf.gather(weights, inputs.positions)
    return RewardOps(
        error,
        losses={"auxloss": loss},
        extremes={"maxfeat": tf.abs(target)},
        features=target,
        hooks=statistics,
    )


def _trunk(inputs: Inputs, suffix: str, x: View) -> Tensor:
    """Three leaky convolutions or, on vectors, one leaky dense layer."""
    if not inputs.spaces.is_image:
        return _dense(inputs, f"fc0{suffix}", x, leaky)
    weights = []
    for number, (size, channels, filters) in enumerate(convnet_shapes(x), 1):
        net = inputs.layers(f"ppo/c{number}{suffix}")
        kernel = net.variable("w", [size, size, channels, filters], _START)
        bias = tf.reshape(net.variable("b", [1, filters, 1, 1], constant(0)), [filters])
        weights.append((net.lower(kernel), net.lower(bias)))
    return convnet(x, weights, inputs.style.for_cpu)


def _dense(inputs: Inputs, name: str, x: Tensor, activation: Activation) -> Tensor:
    net = inputs.layers(f"ppo/{name}")
    kernel = net.lower(net.variable("w", [x.shape[-1], WIDTH], _START))
    product = on_rows(lambda rows: tf.matmul(rows, kernel), net.lower(x))
    return activation(tf.cast(product, tf.float32) + net.variable("b", [WIDTH], constant(0)))


METHOD = Method(
    build,
    Options,
    defaults={"num_vf": 2, "ext_coeff": 2, "gamma_ext": 0.999, "ext_reward": "sign", "norm_adv": 0},
    settle=refuse_features,
    aliases={
        "opt_featvar": "opt_feat_var",
        **{f"rewint{k}_unnorm": f"rew_int_{k}" for k in ("mean", "max")},
        **{f"rewint{k}_norm": f"rew_int_{k}_norm" for k in ("mean", "max")},
        **{
            f"{what}{head}{moment}": f"{what}{moment}_{head}"
            for what in ("ret", "vpred")
            for head in ("int", "ext")
            for moment in ("mean", "std")
        },
    },
)
