"""Mavor-Parker et al. (2022), "How to Stay Curious while avoiding Noisy TVs" (AMA)."""

from dataclasses import dataclass

from ...options import option
from ..dynamics import forward_model
from ..features import features
from ..framework import tf
from ..inputs import Inputs
from ..losses import Loss
from .base import Method, RewardOps, refuse_pixel_models

_LEAST_VARIANCE = 1e-8  # Or the loss of a feature that never surprises would fall for ever.


@dataclass(frozen=True)
class Options:
    ama_lambda: float = option(1.0, "λ: what it costs to predict a variance", low=1e-6)
    ama_reward: str = option(
        "signed", "what is done to each feature's term", choices=("signed", "floored", "absolute")
    )


def build(inputs: Inputs, options: Options) -> RewardOps:
    """r_t = mean(E − σ²): the squared error E of a predicted mean, less the predicted variance.

    Two copies of F give the mean and log σ². Their loss is mean(E / σ² + λ log σ²).
    """
    phi, size = features(inputs), inputs.config.feature_size
    mean, log_variance = (
        forward_model(inputs.layers(scope), phi.current, inputs.actions, size)
        for scope in ("ama mean", "ama variance")
    )
    error = tf.squared_difference(mean, phi.next)
    variance = tf.exp(log_variance) + _LEAST_VARIANCE
    loss = tf.reduce_mean(error / variance + options.ama_lambda * tf.log(variance), -1)
    treat = {"signed": tf.identity, "floored": tf.nn.relu, "absolute": tf.abs}[options.ama_reward]
    return RewardOps(
        tf.reduce_mean(treat(error - variance), -1),
        {"aux": Loss(phi.loss, "aux_coeff"), "dyn_loss": Loss(loss, "dyn_coeff")},
        metrics={"ama_variance": tf.reduce_mean(variance, -1)},
        features=phi.current,
    )


BUILT_IN = {"ama": Method(build, Options, settle=refuse_pixel_models, stepwise=True)}
