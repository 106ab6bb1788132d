"""Mazzaglia et al. (2022), "Curiosity-Driven Exploration via Latent Bayesian Surprise" (LBS)."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ...batch import Batch
from ...config import Config
from ...interfaces import State
from ...maths.moments import Moments, discounted_sums
from ...options import option
from ..encoders import encode
from ..framework import Tensor, tf
from ..inputs import Inputs
from ..layers import leaky, relu
from ..moments import MomentVariables
from ..runner import Runner
from .base import Chain, Hooks, Method, RewardOps, refuse_features

RANDOM_STEPS = 10_000
_BONUS = "clipped surprise"


@dataclass(frozen=True)
class Options:
    lbs_beta: float | None = option(
        None, "β: weight of the KL term; 0.1 with --encoder mlp, else 0.01", low=0
    )


class Target(Hooks):
    """y: frozen random features of o′_t, each standardised on random play."""

    def __init__(self, inputs: Inputs, size: int) -> None:
        self.warm_up_steps = math.ceil(RANDOM_STEPS / inputs.config.envs_per_process)
        self._raw = inputs.pairs(encode(inputs, "lbs target", inputs.distinct, size))[1]
        self._moments = MomentVariables("lbs_target_statistics", [size])
        mean, variance = self._moments.tensors()
        self.y = inputs.per_rollout("target", (self._raw - mean) * tf.rsqrt(variance))

    def warm_up(self, runner: Runner, batch: Batch) -> None:
        features = runner.evaluate(batch, {"features": self._raw})["features"]
        self._moments.add(runner, Moments.of(np.concatenate(features)))


class Clip(Hooks):
    """Keeps the bonus below 3σ, where σ is the running deviation of its discounted sum."""

    def __init__(self, inputs: Inputs, surprise: Tensor) -> None:
        self._gamma, self._sums = inputs.config.gamma, np.zeros(inputs.config.envs_per_process)
        self._moments = MomentVariables("lbs_return_statistics", ())
        limit = 3 * tf.sqrt(self._moments.tensors()[1])
        self.bonus = inputs.per_rollout(_BONUS, tf.minimum(surprise, limit))

    def after_scoring(self, runner: Runner, batch: Batch) -> None:
        sums = discounted_sums(self._sums, batch.extras[_BONUS], self._gamma)
        self._sums = sums[:, -1]
        self._moments.add(runner, Moments.of(sums.ravel()))

    def get_state(self) -> State:
        return {"sums": self._sums}

    def set_state(self, state: State) -> None:
        self._sums = state["sums"]


def build(inputs: Inputs, options: Options) -> RewardOps:
    """r_t = KL(q(z | o_t, a_t, o′_t) ‖ p(z | o_t, a_t)), between diagonal Gaussians.

    The loss is β KL + ½‖Wz + b − y‖², with one z drawn from q. On vectors, y is o′_t.
    """
    spaces, net, hooks = inputs.spaces, inputs.layers("lbs model"), []
    if spaces.is_image or spaces.image or spaces.symbols:
        size, width, activation = inputs.config.feature_size, net.width, leaky
        o = inputs.on_observations(lambda x: encode(inputs, "lbs encoder", x, size))
        next_o = inputs.pairs(encode(inputs, "lbs next encoder", inputs.distinct, size))[1]
        hooks.append(target := Target(inputs, size))
        y = target.y
    else:
        size, width, activation = spaces.observation[0], net.width // 2, relu
        o, next_o, y = inputs.observations, inputs.next_observations, inputs.next_observations

    def hidden(x: Tensor, beside: Tensor) -> Tensor:
        return net.dense(net.dense(x, width, activation, beside=beside), width, activation)

    def gaussian(x: Tensor) -> tuple[Tensor, Tensor]:
        mean, raw_deviation = tf.split(net.dense(x, 2 * size), 2, -1)
        return mean, tf.nn.softplus(raw_deviation) + 1e-4

    h = hidden(o, inputs.actions)
    (p_mean, p_std), (q_mean, q_std) = gaussian(h), gaussian(hidden(h, next_o))
    ratio, gap = q_std / p_std, (q_mean - p_mean) / p_std
    kl = tf.reduce_sum(0.5 * (tf.square(ratio) + tf.square(gap) - 1) - tf.log(ratio), -1)
    z = q_mean + q_std * inputs.normal("latent", size)
    error = 0.5 * tf.reduce_sum(tf.squared_difference(net.dense(z, size), y), -1)
    clip, loss = Clip(inputs, kl), {"lbs_loss": options.lbs_beta * kl + error}
    return RewardOps(clip.bonus, loss, metrics={"lbs_kl": kl}, hooks=Chain(*hooks, clip))


def settle(config: Config, given: Collection[str]) -> Config:
    if config.options.lbs_beta is None:
        config = config.with_options(lbs_beta=0.1 if config.encoder == "mlp" else 0.01)
    return refuse_features(config, given)


BUILT_IN = {"lbs": Method(build, Options, settle=settle, stepwise=True, in_order=True)}
