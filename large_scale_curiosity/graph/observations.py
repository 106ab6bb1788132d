"""From stored frames to the observations that networks read."""

import functools
import math
from dataclasses import dataclass

from ..config import Config
from ..interfaces import Spaces
from .framework import Tensor, Variable, tf

LIMIT = 5.0
"""Deviations from the mean within which `--obs_norm bounded` keeps an observation."""


@dataclass(frozen=True, eq=False)
class Standardised:
    """clip((raw − mean) / deviation, ±limit), before it is computed."""

    raw: Tensor
    mean: Tensor
    deviation: Tensor
    limit: float = math.inf

    def tensor(self) -> Tensor:
        x = (tf.cast(self.raw, tf.float32) - self.mean) / self.deviation
        return x if self.limit == math.inf else tf.clip_by_value(x, -self.limit, self.limit)


def has_running_statistics(config: Config, spaces: Spaces) -> bool:
    """Only magnitudes need them: pixels and symbols have a known range."""
    return config.obs_norm == "bounded" and not (spaces.is_image or spaces.symbols)


def observation_statistics(spaces: Spaces) -> tuple[Variable, Variable]:
    """The variables `ob_mean` and `ob_std`. Images have one deviation for all pixels."""
    starts = {
        "ob_mean": (spaces.observation, tf.zeros_initializer()),
        "ob_std": (() if spaces.is_image else spaces.observation, tf.ones_initializer()),
    }
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
        mean, deviation = (
            tf.get_variable(name, shape, tf.float32, start, trainable=False)
            for name, (shape, start) in starts.items()
        )
    return mean, deviation


def words_per_image(spaces: Spaces) -> int:
    """Images reach the graph as int64 words, since GPUs have no kernel that gathers bytes."""
    return math.prod(spaces.frame) // 8


def join_images(words: Tensor, rows: Tensor, spaces: Spaces) -> Tensor:
    """`stacks.join` in the graph, so that each image is sent only once.

    Args:
        words: The table of frames, int64 `[R, words_per_image]`.
        rows: `[B, N, stack]`.
        spaces: Gives the frames' shape.

    Returns:
        uint8 `[B, N, *observation]`.
    """
    shape = tf.concat([tf.shape(rows)[:2], spaces.frame], 0)
    frames = [
        tf.reshape(tf.bitcast(tf.gather(words, slot), tf.uint8), shape)
        for slot in tf.unstack(rows, axis=-1)
    ]
    if spaces.frame[-1] == 1 and spaces.stack == 4:
        # Four bytes side by side are one little-endian word, which spares a slow `concat`.
        # Eigen vectorises products and sums, but not shifts.
        wide = [tf.cast(tf.squeeze(frame, -1), tf.uint32) for frame in frames]
        packed = functools.reduce(lambda newer, older: 256 * newer + older, reversed(wide))
        joined = tf.bitcast(packed, tf.uint8)
    else:
        joined = tf.concat(frames, -1)
    joined.set_shape([None, None, *spaces.observation])
    return joined
