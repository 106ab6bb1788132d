"""Value heads: a number trained by squared error, or a histogram trained by cross-entropy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..config import NetworkConfig
from .framework import Tensor, tf
from .initialisers import constant, unit_columns
from .layers import Layers

_SLOPE = 0.001


@dataclass(frozen=True)
class ValueHead:
    """The values `[B, T]`, and the function from returns `[B, T]` to the loss `[B, T]`."""

    value: Tensor
    loss: Callable[[Tensor], Tensor]


def squash(x: Tensor) -> Tensor:
    """sign(x)(√(|x| + 1) − 1) + 0.001x (Pohlen et al., 2018)."""
    return x / (tf.sqrt(tf.abs(x) + 1) + 1) + _SLOPE * x


def unsquash(y: Tensor) -> Tensor:
    """The inverse of `squash`, in a form that subtracts no near-equal numbers."""
    # r = √(|x| + 1) − 1 solves εr² + (1 + 2ε)r = |y|, and |x| = r(r + 2).
    b = 1 + 2 * _SLOPE
    r = 2 * tf.abs(y) / (b + tf.sqrt(b**2 + 4 * _SLOPE * tf.abs(y)))
    return tf.sign(y) * r * (r + 2)


def symlog(x: Tensor) -> Tensor:
    """sign(x) log(|x| + 1) (Hafner et al., 2023)."""
    return tf.sign(x) * tf.log1p(tf.abs(x))


def symexp(y: Tensor) -> Tensor:
    return tf.sign(y) * tf.expm1(tf.abs(y))


TRANSFORMS = {"sqrt": (squash, unsquash), "symlog": (symlog, symexp)}


def two_hot(y: Tensor, bins: Tensor) -> Tensor:
    """Shares each y between its two nearest, evenly spaced bins, so that their mean is y."""
    y = tf.clip_by_value(y, bins[0], bins[-1])
    return tf.nn.relu(1 - tf.abs(y[..., None] - bins) / (bins[1] - bins[0]))


def value_head(net: Layers, name: str, hidden: Tensor, config: NetworkConfig) -> ValueHead:
    if config.value_head == "scalar":
        value = tf.squeeze(net.dense(hidden, 1, start=unit_columns, name=name), -1)
        return ValueHead(value, lambda returns: 0.5 * tf.square(value - returns))
    transform, inverse = TRANSFORMS[config.value_transform]
    bins = transform(config.value_limit) * np.linspace(-1, 1, config.value_bins, dtype=np.float32)
    # Even logits make the first values 0; random ones would swamp the first advantages.
    logits = net.dense(hidden, config.value_bins, start=constant(0), gain=1e-3, name=name)
    log_p = tf.nn.log_softmax(logits)
    return ValueHead(
        inverse(tf.reduce_sum(tf.exp(log_p) * bins, -1)),
        lambda returns: -tf.reduce_sum(two_hot(transform(returns), bins) * log_p, -1),
    )
