"""Random numbers as a function of each transition's own seed.

TensorFlow's generators fill a tensor from one key, so a transition's numbers would depend on
its place in that tensor, and with it on how the work was cut.
"""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from .framework import Tensor, tf

_MULTIPLIERS = (0x85EBCA6B, 0xC2B2AE35)  # Those of MurmurHash3's finaliser.


def uniform(seeds: Tensor, name: str, shape: Sequence[int]) -> Tensor:
    """Noise in (0, 1), `[B, T, *shape]`, from uint32 `seeds` `[B, T]`."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    salts = rng.integers(2**32, size=math.prod(shape), dtype=np.uint32)
    first, second = map(np.uint32, _MULTIPLIERS)
    x = tf.bitwise.bitwise_xor(tf.expand_dims(seeds, -1), salts) * first
    x = tf.bitwise.bitwise_xor(x, tf.bitwise.right_shift(x, np.uint32(15))) * second
    # With 23 bits, the middle of each interval is exact in float32.
    noise = (tf.cast(tf.bitwise.right_shift(x, np.uint32(9)), tf.float32) + 0.5) / 2**23
    noise = tf.reshape(noise, tf.concat([tf.shape(seeds), tf.constant(shape, tf.int32)], 0))
    noise.set_shape([None, None, *shape])
    return noise


def normal(seeds: Tensor, name: str, shape: Sequence[int]) -> Tensor:
    """Standard normal noise, by the inverse of its distribution function."""
    return tf.math.ndtri(uniform(seeds, name, shape))
