"""Convolutions on `[N, height, width, channels]`, and equal forms of them that run faster."""

import numpy as np

from ..interfaces import Array
from .framework import Tensor, tf


def convolve(x: Tensor, kernel: Tensor, stride: int, for_cpu: bool) -> Tensor:
    """An unpadded convolution."""
    size, _, channels, filters = kernel.shape
    height, width = x.shape[1:3]
    if for_cpu and stride > 1 and size % stride == width % stride == 0:
        # Read `stride` neighbouring pixels as one with more channels. No data moves, and the
        # gradients fill the processor's vectors better.
        x = tf.reshape(x, [-1, height, width // stride, channels * stride])
        kernel = tf.reshape(kernel, [size, size // stride, channels * stride, filters])
        return tf.nn.conv2d(x, kernel, [1, stride, 1, 1], "VALID")
    return tf.nn.conv2d(x, kernel, [1, stride, stride, 1], "VALID")


def transpose_convolve(x: Tensor, kernel: Tensor, stride: int, crop: int, for_cpu: bool) -> Tensor:
    """A same-padded transposed convolution of a square input, less `crop` on each side."""
    size, _, filters, channels = kernel.shape
    side = x.shape[1] * stride
    taps = -(-size // stride)
    first = crop + (size - stride) // 2 - stride * (taps - 1)
    if for_cpu and first >= 0 and crop >= (size - stride) // 2:
        # Output pixel stride·m + r is Σ_j x[m − j] kernel[stride·j + r]: a plain convolution
        # with a filter for each phase r, which is three times as fast when filters are few.
        spare = [0, taps * stride - size]
        phases = tf.pad(kernel, [spare, spare, [0, 0], [0, 0]])
        phases = tf.reshape(phases, [taps, stride, taps, stride, filters, channels])
        phases = tf.transpose(tf.reverse(phases, [0, 2]), [0, 2, 5, 1, 3, 4])
        phases = tf.reshape(phases, [taps, taps, channels, stride * stride * filters])
        y = tf.depth_to_space(tf.nn.conv2d(x, phases, 1, "VALID"), stride)
    else:
        y = tf.nn.conv2d_transpose(x, kernel, [tf.shape(x)[0], side, side, filters], stride, "SAME")
        y = tf.reshape(y, [-1, side, side, filters])
        first = crop
    if not crop:
        return y
    return tf.slice(y, [0, first, first, 0], [-1, side - 2 * crop, side - 2 * crop, -1])


def constant_planes(values: Tensor, kernel: Tensor, reach: Array) -> Tensor:
    """What a same-padded convolution makes of input planes that are constant.

    It depends on the position only through which taps fall on the padding, so a table of
    one image for each plane stands in for convolving them sample by sample.

    Args:
        values: Each plane's value, `[N, A]`.
        kernel: The planes' part of the kernel, `[size, size, A, filters]`.
        reach: `[output side, size]`, 1 where a tap at an output position meets the input.

    Returns:
        `[N, output side, output side, filters]`.
    """
    side, filters = len(reach), kernel.shape[-1]
    mask = tf.constant(reach, kernel.dtype)
    table = tf.einsum("yi,aixf->ayxf", mask, tf.einsum("xj,ijaf->aixf", mask, kernel))
    flat = tf.matmul(values, tf.reshape(table, [-1, side * side * filters]))
    return tf.reshape(flat, [-1, side, side, filters])


def reach_of(side: int, size: int, stride: int, transposed: bool) -> Array:
    """`reach` for `constant_planes`, on an input of `side`, which `stride` must divide."""
    taps = np.arange(size) - (size - stride) // 2
    if transposed:
        source, phase = np.divmod(np.arange(side * stride)[:, None] - taps, stride)
    else:
        source, phase = np.arange(0, side, stride)[:, None] + taps, np.zeros(size, int)
    return ((phase == 0) & (source >= 0) & (source < side)).astype(np.float32)
