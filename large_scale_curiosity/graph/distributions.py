"""Distributions over actions, for the policy and for inverse dynamics."""

import math
from typing import Protocol

import numpy as np

from ..interfaces import Actions, Array
from .framework import Tensor, tf

LOG_DEVIATION_RANGE = (-5.0, 2.0)  # Any narrower, and one step of Adam moves the mean by many σ.
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Distribution(Protocol):
    """Over `[B, T]` actions. `extremes` are log columns that end in `_min` or `_max`."""

    extremes: dict[str, Tensor]

    def sample(self, noise: Tensor) -> Tensor:
        """Actions from `draw_noise`'s `[B, T, A]`. Zeros give the likeliest."""

    def neglogp(self, actions: Tensor) -> Tensor: ...

    def entropy(self) -> Tensor: ...


def draw_noise(space: Actions, rng: np.random.Generator, *leading: int) -> Array:
    """Gumbel noise for choices, or normal noise for continuous actions: `[*leading, A]`."""
    draw = rng.normal if space.kind == "continuous" else rng.gumbel
    return draw(size=(*leading, space.width)).astype(np.float32)


def noise_in_graph(space: Actions, shape: Tensor) -> Tensor:
    """The same kind of noise, unseeded, for programs that import the saved graph."""
    uniform = tf.maximum(tf.raw_ops.RandomUniform(shape=shape, dtype=tf.float32), 1e-30)
    return tf.math.ndtri(uniform) if space.kind == "continuous" else -tf.log(-tf.log(uniform))


def parameter_count(space: Actions) -> int:
    return 2 * space.width if space.kind == "continuous" else space.width


def distribution(space: Actions, parameters: Tensor, scaled: bool) -> Distribution:
    """The distribution that `[B, T, parameter_count(space)]` numbers describe."""
    if space.kind == "continuous":
        return Gaussian(space, parameters, scaled)
    return Categorical(space, parameters)


def _units(space: Actions, scaled: bool) -> tuple[Array, Array, Array]:
    """Each dimension's centre and half-range, and whether it has two bounds.

    With `scaled`, one with a single bound is centred 1 inside it.
    """
    low, high = np.array(space.low), np.array(space.high)
    bounded = np.isfinite(low) & np.isfinite(high) & (low < high)
    starts = [np.isfinite(low) & scaled, np.isfinite(high) & scaled]
    low = np.select([bounded, *starts], [low, low, high - 2], -1)
    high = np.where(bounded, high, low + 2)
    return ((high + low) / 2).astype(np.float32), ((high - low) / 2).astype(np.float32), bounded


def encode(space: Actions, actions: Tensor, scaled: bool) -> Tensor:
    """Actions as networks read them, `[B, T, A]`: one-hot, or clipped to their bounds.

    With `scaled`, those bounds become −1 and 1.
    """
    if space.kind == "continuous":
        clipped = tf.clip_by_value(actions, space.low, space.high)
        centre, half, _ = _units(space, scaled)
        return (clipped - centre) / half if scaled else clipped
    choices = [actions] if space.kind == "discrete" else tf.unstack(actions, axis=-1)
    return _join([tf.one_hot(*pair) for pair in zip(choices, space.counts, strict=True)])


def _join(pieces: list[Tensor]) -> Tensor:
    return pieces[0] if len(pieces) == 1 else tf.concat(pieces, -1)


class Categorical:
    """One softmax for each choice of a discrete or multi-discrete action."""

    def __init__(self, space: Actions, logits: Tensor) -> None:
        self._space = space
        self._log_p = _join([tf.nn.log_softmax(part) for part in self._by_choice(logits)])
        self.extremes: dict[str, Tensor] = {}

    def _by_choice(self, x: Tensor) -> list[Tensor]:
        return [x] if self._space.kind == "discrete" else tf.split(x, self._space.counts, -1)

    def sample(self, noise: Tensor) -> Tensor:
        """By the Gumbel-max trick."""
        choices = [tf.argmax(part, -1) for part in self._by_choice(self._log_p + noise)]
        return choices[0] if self._space.kind == "discrete" else tf.stack(choices, -1)

    def neglogp(self, actions: Tensor) -> Tensor:
        return -tf.reduce_sum(self._log_p * encode(self._space, actions, False), -1)

    def entropy(self) -> Tensor:
        return -tf.reduce_sum(tf.exp(self._log_p) * self._log_p, -1)


class Gaussian:
    """A diagonal Gaussian: means, then log deviations.

    Where an action has bounds, its mean goes through tanh, and both are in units of half the
    range. Samples are not clipped, so their probabilities are the true ones.
    """

    def __init__(self, space: Actions, parameters: Tensor, scaled: bool) -> None:
        centre, half, bounded = _units(space, scaled)
        raw_mean, raw_log_deviation = tf.split(parameters, 2, -1)
        self._mean = centre + half * tf.where_v2(bounded, tf.tanh(raw_mean), raw_mean)
        self._log_std = tf.clip_by_value(raw_log_deviation, *LOG_DEVIATION_RANGE) + np.log(half)
        self._std = tf.exp(self._log_std)
        shown = {"mean": self._mean, "logstd": self._log_std, "std": self._std}
        self.extremes = {f"pd_{k}_{end}": v for k, v in shown.items() for end in ("min", "max")}

    def sample(self, noise: Tensor) -> Tensor:
        return self._mean + self._std * noise

    def neglogp(self, actions: Tensor) -> Tensor:
        squares = tf.square((actions - self._mean) / self._std)
        return tf.reduce_sum(0.5 * squares + self._log_std + _LOG_ROOT_TWO_PI, -1)

    def entropy(self) -> Tensor:
        return tf.reduce_sum(self._log_std + (0.5 + _LOG_ROOT_TWO_PI), -1)
