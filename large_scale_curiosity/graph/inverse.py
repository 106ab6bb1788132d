"""The inverse model, which tells the action from the features before and after it."""

from . import distributions
from .framework import Tensor, tf
from .initialisers import unit_columns
from .inputs import Inputs
from .layers import relu


def inverse_error(inputs: Inputs, scope: str, phi: Tensor, next_phi: Tensor, width: int) -> Tensor:
    """−log p(a_t | φ(o_t), φ(o′_t)), `[B, T]`. Its gradient flows through both features."""
    net, space, taken = inputs.layers(scope), inputs.spaces.actions, inputs.raw_actions
    hidden = net.dense(phi, width, relu, beside=next_phi, start=unit_columns)
    guess = net.dense(hidden, distributions.parameter_count(space), start=unit_columns)
    if space.kind == "continuous":  # Only the part within the bounds had any effect.
        taken = tf.clip_by_value(taken, space.low, space.high)
    return distributions.distribution(space, guess, inputs.config.scale_actions).neglogp(taken)
