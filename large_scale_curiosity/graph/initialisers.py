"""Starting values. Each is a function of a key and a shape, so a seed and a name fix it."""

import math
from collections.abc import Callable, Sequence

from .framework import Tensor, tf

Initialiser = Callable[[Sequence[int], Sequence[int]], Tensor]


def constant(value: float) -> Initialiser:
    return lambda key, shape: tf.fill(shape, float(value))


def unit_uniform(key: Sequence[int], shape: Sequence[int]) -> Tensor:
    return tf.random.stateless_uniform(shape, key)


def glorot(key: Sequence[int], shape: Sequence[int]) -> Tensor:
    """Uniform within ±√(6 / (fan in + fan out))."""
    limit = math.sqrt(6 / (math.prod(shape[:-2]) * (shape[-2] + shape[-1])))
    return tf.random.stateless_uniform(shape, key, -limit, limit)


def unit_columns(key: Sequence[int], shape: Sequence[int]) -> Tensor:
    """Standard normal, with each output's column scaled to norm 1."""
    return tf.math.l2_normalize(tf.random.stateless_normal(shape, key), axis=0)


def orthogonal(gain: float) -> Initialiser:
    """Orthonormal rows or columns, whichever are fewer, times `gain` (Saxe et al., 2014)."""

    def initialise(key: Sequence[int], shape: Sequence[int]) -> Tensor:
        rows, columns = math.prod(shape[:-1]), shape[-1]
        tall = tf.random.stateless_normal([max(rows, columns), min(rows, columns)], key)
        q, r = tf.linalg.qr(tall)
        q *= gain * tf.sign(tf.linalg.diag_part(r))
        return tf.reshape(q if rows >= columns else tf.transpose(q), shape)

    return initialise
