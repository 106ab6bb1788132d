"""Pathak et al. (2019), "Self-Supervised Exploration via Disagreement"."""

from dataclasses import dataclass

from ...options import option
from ..dynamics import forward_model, mean_squared_error
from ..features import features
from ..framework import tf
from ..inputs import Inputs
from ..losses import Loss
from .base import Method, RewardOps, refuse_pixel_models

DROP = 0.2


@dataclass(frozen=True)
class Options:
    num_dynamics: int = option(5, "forward models in the ensemble", low=2, high=64)
    var_output: bool = option(True, "variance of the predictions; 0 is that of the errors")


def build(inputs: Inputs, options: Options) -> RewardOps:
    """r_t = the variance over members i of F_i(φ(o_t), a_t), averaged over features.

    In place of a bootstrap, each member drops a fifth of its loss's terms at every step.
    """
    phi, size = features(inputs), inputs.config.feature_size
    predictions = [
        forward_model(inputs.layers(f"forward model {i}"), phi.current, inputs.actions, size)
        for i in range(options.num_dynamics)
    ]
    errors = tf.stack([mean_squared_error(guess, phi.next) for guess in predictions], -1)
    if options.var_output:
        reward = tf.reduce_mean(tf.math.reduce_variance(tf.stack(predictions), 0), -1)
    else:
        reward = tf.math.reduce_variance(errors, -1)
    kept = tf.cast(inputs.uniform("dropout", options.num_dynamics) >= DROP, tf.float32)
    loss = tf.reduce_sum(errors * kept / (1 - DROP), -1)
    losses = {"aux": Loss(phi.loss, "aux_coeff"), "dyn_loss": Loss(loss, "dyn_coeff")}
    return RewardOps(reward, losses, features=phi.current)


BUILT_IN = {"disagreement": Method(build, Options, settle=refuse_pixel_models, stepwise=True)}
