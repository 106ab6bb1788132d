"""Pathak et al. (2017), "Curiosity-driven Exploration by Self-supervised Prediction" (ICM)."""

from dataclasses import dataclass

from ...config import NoOptions
from ..encoders import encode
from ..framework import Tensor, tf
from ..inputs import Inputs
from ..inverse import inverse_error
from ..layers import relu
from ..losses import Loss
from .base import Method, RewardOps, refuse_features


@dataclass(frozen=True)
class Module:
    """Features that a forward and an inverse model train together, on both sides of a step.

    Attributes:
        phi: φ(o_t), `[B, T, D]`.
        next_phi: φ(o′_t).
        miss: F(φ(o_t), a_t) − φ(o′_t).
        inverse_error: −log p(a_t | φ(o_t), φ(o′_t)), `[B, T]`.
    """

    phi: Tensor
    next_phi: Tensor
    miss: Tensor
    inverse_error: Tensor


def curiosity_module(inputs: Inputs) -> Module:
    size, width = inputs.config.feature_size, min(inputs.config.width, 256)
    phi, next_phi = inputs.pairs(encode(inputs, "icm encoder", inputs.distinct, size))
    net = inputs.layers("icm forward model")
    guess = net.dense(net.dense(phi, width, relu, beside=inputs.actions), size)
    error = inverse_error(inputs, "icm inverse model", phi, next_phi, width)
    return Module(phi, next_phi, guess - next_phi, error)


def build(inputs: Inputs, options: NoOptions) -> RewardOps:
    """r_t = L = ½‖F(φ(o_t), a_t) − φ(o′_t)‖². The loss is 10 × (0.8 inverse error + 0.2 L)."""
    module = curiosity_module(inputs)
    error = 0.5 * tf.reduce_sum(tf.square(module.miss), -1)
    losses = {"aux": Loss(module.inverse_error, "aux_coeff"), "dyn_loss": Loss(error, "dyn_coeff")}
    return RewardOps(error, losses, features=module.phi)


_DEFAULTS = {"aux_coeff": 8, "dyn_coeff": 2, "final_obs": 1}

BUILT_IN = {"icm": Method(build, defaults=_DEFAULTS, settle=refuse_features, stepwise=True)}
