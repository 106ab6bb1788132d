"""Inverse dynamics features (Pathak et al., 2017): those that tell the action taken."""

from ...config import NoOptions
from .. import distributions
from ..framework import Tensor, tf
from ..initialisers import unit_columns
from ..inputs import Inputs
from ..layers import relu
from ..observed import Observed
from .base import FeatureSpace, feature_network


def build(inputs: Observed, observations: Tensor, options: NoOptions) -> Tensor:
    return feature_network(inputs, "inverse features", observations)


def loss(inputs: Inputs, phi: Tensor, next_phi: Tensor) -> Tensor:
    """−log p(a_t | φ(o_t), φ(o′_t)). Its gradient flows through both features."""
    net, space, taken = inputs.layers("inverse model"), inputs.spaces.actions, inputs.raw_actions
    hidden = net.dense(phi, net.width, relu, beside=next_phi, start=unit_columns)
    guess = net.dense(hidden, distributions.parameter_count(space), start=unit_columns)
    if space.kind == "continuous":  # Only the part within the bounds had any effect.
        taken = tf.clip_by_value(taken, space.low, space.high)
    return distributions.distribution(space, guess, inputs.config.scale_actions).neglogp(taken)


BUILT_IN = {"idf": FeatureSpace(build, loss=loss)}
