"""Distributions over actions, for the policy and for inverse dynamics."""

from typing import Protocol

import numpy as np

from ..interfaces import Actions
from .framework import Tensor, tf, tfp

LOG_DEVIATION_RANGE = (-5.0, 2.0)  # Any narrower, and one step of Adam moves the mean by many σ.


class Distribution(Protocol):
    """Over `[B, T]` actions. `extremes` are log columns that end in `_min` or `_max`."""

    extremes: dict[str, Tensor]

    def sample(self, key: Tensor) -> Tensor: ...

    def neglogp(self, actions: Tensor) -> Tensor: ...

    def entropy(self) -> Tensor: ...


def parameter_count(space: Actions) -> int:
    return 2 * space.width if space.kind == "continuous" else space.width


def distribution(space: Actions, parameters: Tensor) -> Distribution:
    """The distribution that `[B, T, parameter_count(space)]` numbers describe."""
    kind = Gaussian if space.kind == "continuous" else Categorical
    return kind(space, parameters)


def encode(space: Actions, actions: Tensor) -> Tensor:
    """Actions as networks read them, `[B, T, A]`: one-hot, or clipped to their bounds."""
    if space.kind == "continuous":
        return tf.clip_by_value(actions, space.low, space.high)
    choices = [actions] if space.kind == "discrete" else tf.unstack(actions, axis=-1)
    return tf.concat([tf.one_hot(*pair) for pair in zip(choices, space.counts, strict=True)], -1)


class Categorical:
    """One softmax for each choice of a discrete or multi-discrete action."""

    def __init__(self, space: Actions, logits: Tensor) -> None:
        self._space = space
        parts = tf.split(logits, space.counts, -1)
        self._log_p = tf.concat([tf.nn.log_softmax(part) for part in parts], -1)
        self.extremes: dict[str, Tensor] = {}

    def sample(self, key: Tensor) -> Tensor:
        """By the Gumbel-max trick."""
        uniform = tf.random.stateless_uniform(tf.shape(self._log_p), key, 1e-30, 1.0)
        parts = tf.split(self._log_p - tf.log(-tf.log(uniform)), self._space.counts, -1)
        choices = [tf.argmax(part, -1) for part in parts]
        return choices[0] if self._space.kind == "discrete" else tf.stack(choices, -1)

    def neglogp(self, actions: Tensor) -> Tensor:
        return -tf.reduce_sum(self._log_p * encode(self._space, actions), -1)

    def entropy(self) -> Tensor:
        return -tf.reduce_sum(tf.exp(self._log_p) * self._log_p, -1)


class Gaussian:
    """A diagonal Gaussian: means, then log deviations.

    Where an action has bounds, its mean goes through tanh, and both are in units of half the
    range. Samples are not clipped, so their probabilities are the true ones.
    """

    def __init__(self, space: Actions, parameters: Tensor) -> None:
        bounded = np.isfinite(space.low) & np.isfinite(space.high) & np.less(space.low, space.high)
        low, high = np.where(bounded, space.low, -1), np.where(bounded, space.high, 1)
        centre, half = np.float32((high + low) / 2), np.float32((high - low) / 2)
        raw_mean, raw_log_deviation = tf.split(parameters, 2, -1)
        mean = centre + half * tf.where_v2(bounded, tf.tanh(raw_mean), raw_mean)
        log_deviation = tf.clip_by_value(raw_log_deviation, *LOG_DEVIATION_RANGE) + np.log(half)
        self._normal = tfp.distributions.Normal(mean, tf.exp(log_deviation))
        shown = {"mean": mean, "logstd": log_deviation, "std": self._normal.scale}
        self.extremes = {f"pd_{k}_{end}": v for k, v in shown.items() for end in ("min", "max")}

    def sample(self, key: Tensor) -> Tensor:
        noise = tf.random.stateless_normal(tf.shape(self._normal.loc), key)
        return self._normal.loc + self._normal.scale * noise

    def neglogp(self, actions: Tensor) -> Tensor:
        return -tf.reduce_sum(self._normal.log_prob(actions), -1)

    def entropy(self) -> Tensor:
        return tf.reduce_sum(self._normal.entropy(), -1)
