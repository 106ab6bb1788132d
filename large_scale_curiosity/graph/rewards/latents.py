"""Pieces that Dynamic Bottleneck and the variational dynamics model have in common."""

from typing import Any

from ..framework import Tensor, tf, tfp
from ..layers import Layers, leaky

LATENTS = 128
HIDDEN = 256


def gaussian(mean: Tensor, raw_deviation: Tensor, least: float) -> Any:
    """N(mean, softplus(raw deviation)), with the deviation clipped to [least, 1e5]."""
    deviation = tf.clip_by_value(tf.nn.softplus(raw_deviation), least, 1e5)
    return tfp.distributions.Normal(mean, deviation)


def latent_encoder(
    net: Layers, x: Tensor, actions: Tensor, blocks: range
) -> tuple[Any, list[Tensor]]:
    """A leaky layer, residual blocks and a linear layer, all given the action.

    `blocks` has the blocks' numbers in the authors' checkpoints.

    Returns:
        A Gaussian over `[B, T, 128]` latents, and the outputs of all but the last layer.
    """
    hidden = [net.dense(x, HIDDEN, leaky, beside=actions)]
    for number in blocks:
        scope = f"res_block_{number}" if number else "res_block"
        hidden.append(net.within(scope).residual(hidden[-1], actions))
    mean, raw_deviation = tf.split(net.dense(hidden[-1], 2 * LATENTS, beside=actions), 2, -1)
    return gaussian(mean, raw_deviation, 1e-3), hidden
