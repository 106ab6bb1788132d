"""From stored frames to observations, and the statistics that normalise them."""

import functools

from ..interfaces import Spaces
from .framework import Tensor, Variable, tf


def observation_statistics(spaces: Spaces) -> tuple[Variable, Variable]:
    """The variables `ob_mean` and `ob_std`. Images have one deviation for all pixels."""
    shapes = {
        "ob_mean": spaces.observation,
        "ob_std": () if spaces.is_image else spaces.observation,
    }
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
        mean, deviation = (
            tf.get_variable(name, shape, tf.float32, tf.ones_initializer(), trainable=False)
            for name, shape in shapes.items()
        )
    return mean, deviation


def stack_frames(frames: Tensor, ages: Tensor, spaces: Spaces) -> Tensor:
    """Builds observations from frames, so that each frame is stored and sent only once.

    Args:
        frames: `[B, N + stack − 1, *frame]`.
        ages: `[B, N]`, the steps since each observation's episode began. Slots older than
            that repeat the episode's first frame.
        spaces: Gives the stack's depth.

    Returns:
        `[B, N, *observation]`.
    """
    depth = spaces.stack
    envs, count = tf.unstack(tf.shape(ages, out_type=tf.int64))
    newest = tf.range(envs)[:, None] * (count + depth - 1) + tf.range(count) + depth - 1
    flat = tf.reshape(frames, [-1, *spaces.frame])
    slots = [tf.gather(flat, newest - tf.minimum(ages, back)) for back in reversed(range(depth))]
    if spaces.is_image and spaces.frame[-1] == 1 and depth == 4:
        # Four bytes side by side are one little-endian word, which spares a slow `concat`.
        # Eigen vectorises products and sums, but not shifts.
        words = [tf.cast(tf.squeeze(slot, -1), tf.uint32) for slot in slots]
        packed = functools.reduce(lambda newer, older: 256 * newer + older, reversed(words))
        return tf.bitcast(packed, tf.uint8)
    return tf.concat(slots, -1)
