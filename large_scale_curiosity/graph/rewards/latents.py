"""Pieces that Dynamic Bottleneck and the variational dynamics model have in common."""

from typing import Any

from ..framework import Tensor, tf, tfp
from ..layers import Layers, leaky


def gaussian(mean: Tensor, raw_deviation: Tensor, least: float) -> Any:
    """N(mean, softplus(raw deviation)), with the deviation clipped to [least, 1e5]."""
    deviation = tf.clip_by_value(tf.nn.softplus(raw_deviation), least, 1e5)
    return tfp.distributions.Normal(mean, deviation)


def latent_encoder(
    net: Layers, x: Tensor, actions: Tensor, blocks: int, latents: int
) -> tuple[Any, list[Tensor]]:
    """A leaky layer of half the width, residual blocks and a linear layer, all given the action.

    Returns:
        A Gaussian over `[B, T, latents]`, and the outputs of all but the last layer.
    """
    hidden = [net.dense(x, net.width // 2, leaky, beside=actions)]
    for _ in range(blocks):
        hidden.append(net.residual(hidden[-1], actions))
    mean, raw_deviation = tf.split(net.dense(hidden[-1], 2 * latents, beside=actions), 2, -1)
    return gaussian(mean, raw_deviation, 1e-3), hidden
