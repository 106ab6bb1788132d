"""Convolves only the patches that changed since the step before.

Little of a game's screen changes in a step. Where a patch is the same as at the last step,
so is a convolution's output, because all steps of a minibatch meet the same weights. So a
layer needs one row for each run of equal patches at a position, not one for each step. Its
outputs and gradients are those of the plain convolution, summed in another order.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ..framework import Tensor, tf
from ..layers import Activation, without_first, without_last
from ..observations import Standardised

_SIZES_PER_OCTAVE = 8


class _Grid:
    """The rows of one layer.

    Attributes:
        changed: `[B, side, side, T]`, true at the first step and where the patch is new. Time
            is the last axis so that a running count of the changes numbers the rows.
        row: For each entry of `changed`, flattened, the row that stands for it.
        env, y, x, step: Where each row first appears.
    """

    def __init__(self, changed: Tensor) -> None:
        self.changed = changed
        self.side, self.steps = changed.shape[1], tf.shape(changed)[3]
        flat = tf.reshape(changed, [-1])
        self.row = tf.cumsum(tf.cast(flat, tf.int32)) - 1
        places = _pad_to_usual_size(tf.cast(tf.where_v2(flat)[:, 0], tf.int32))
        position, self.step = places // self.steps, places % self.steps
        self.env = position // self.side**2
        self.y, self.x = position // self.side % self.side, position % self.side

    def convolved(self, size: int, stride: int) -> tuple[_Grid, Tensor]:
        """The next layer's grid, and the rows of ours in each of its patches, `[rows, size²]`."""
        starts = np.arange(0, self.side - size + 1, stride)
        changed = self.changed
        for axis in (1, 2):  # `gather` copies whole rows, where a strided slice goes bool by bool.
            shifted = [tf.gather(changed, starts + offset, axis=axis) for offset in range(size)]
            changed = functools.reduce(tf.logical_or, shifted)
        above = _Grid(changed)
        corner = (above.env * self.side + above.y * stride) * self.side + above.x * stride
        offsets = np.add.outer(np.arange(size) * self.side, np.arange(size)).ravel()
        first = corner * self.steps + above.step
        return above, tf.gather(self.row, first[:, None] + offsets.astype(np.int32) * self.steps)


class Changes:
    """Images over time, prepared for one shape of convnet, which several networks may share.

    Args:
        source: uint8 `[B, T, side, side, C]`, and how each pixel is standardised.
        layers: The filters, kernel size and stride of each unpadded convolution. The first
            stride is a multiple of 4 that divides its kernel and the side; it cuts the image
            into blocks.
    """

    def __init__(self, source: Standardised, layers: Sequence[tuple[int, int, int]]) -> None:
        (_, first_size, self._block), *later = layers
        grid = _Grid(_changed_blocks(source.raw, self._block))
        blocks = _new_blocks(source, grid, self._block)
        grid, first_patches = grid.convolved(first_size // self._block, 1)
        self._first_input = _join_rows(blocks, first_patches, tf.float32)
        self._patches = []
        for _, size, stride in later:
            grid, patches = grid.convolved(size, stride)
            self._patches.append(patches)
        by_position = tf.reshape(grid.row, [-1, grid.side**2, grid.steps])
        self._outputs = tf.transpose(by_position, [0, 2, 1])

    def convolve(self, weights: Sequence[tuple[Tensor, Tensor]], activation: Activation) -> Tensor:
        """Each layer's (kernel, bias) in turn; the last output, flattened: `[B, T, D]`."""
        (kernel, bias), *later = weights
        precision = kernel.dtype

        def layer(patches: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
            product = tf.matmul(patches, tf.reshape(kernel, [-1, bias.shape[0]]))
            return activation(
                tf.nn.bias_add(tf.cast(product, tf.float32), tf.cast(bias, tf.float32))
            )

        # The first layer's patches are laid out block by block.
        split = [kernel.shape[0] // self._block, self._block]
        kernel = tf.transpose(tf.reshape(kernel, [*split, *split, -1]), [0, 2, 1, 3, 4])
        rows = layer(tf.cast(self._first_input, precision), kernel, bias)
        for patches, (kernel, bias) in zip(self._patches, later, strict=True):
            rows = layer(_join_rows(rows, patches, precision), kernel, bias)
        return _join_rows(rows, self._outputs, precision)


def _pad_to_usual_size(places: Tensor) -> Tensor:
    """Adds rows that nothing reads, since oneDNN compiles a kernel for each shape it meets."""
    count = tf.size(places)
    octave = tf.cast(tf.log(tf.cast(count, tf.float32)) / math.log(2), tf.int32)
    return tf.pad(places, [[0, -count % tf.maximum(2**octave // _SIZES_PER_OCTAVE, 1)]])


def _changed_blocks(raw: Tensor, block: int) -> Tensor:
    """Whether each block of pixels differs from the step before: `[B, side, side, T]`."""
    envs, steps = tf.unstack(tf.shape(raw)[:2])
    across, words = raw.shape[2] // block, block * raw.shape[4] // 4
    # Four bytes are compared at a time, and a block's lines are joined before the short
    # reduction along them, which is slow.
    packed = tf.bitcast(tf.reshape(raw, [envs, steps, -1, 4]), tf.int32)
    differences = tf.bitwise.bitwise_xor(without_first(packed), without_last(packed))
    lines = tf.unstack(tf.reshape(differences, [-1, block, across * words]), axis=1)
    differs = tf.not_equal(functools.reduce(tf.bitwise.bitwise_or, lines), 0)
    differs = tf.reduce_any(tf.reshape(differs, [envs, steps - 1, across**2, words]), -1)
    changed = tf.pad(
        tf.transpose(differs, [0, 2, 1]), [[0, 0], [0, 0], [1, 0]], constant_values=True
    )
    return tf.reshape(changed, [envs, across, across, steps])


def _new_blocks(source: Standardised, grid: _Grid, block: int) -> Tensor:
    """The standardised pixels of each row of the first grid: `[rows, block × block × C]`."""
    raw, across, channels = source.raw, grid.side, source.raw.shape[4]
    top = ((grid.env * grid.steps + grid.step) * across + grid.y) * block
    lines = (top[:, None] + np.arange(block, dtype=np.int32)) * across + grid.x[:, None]
    pixels = tf.gather(tf.reshape(raw, [-1, block * channels]), lines)

    def same_pixels(image: Tensor) -> Tensor:
        if not image.shape.rank:
            return image
        by_block = tf.reshape(tf.space_to_depth(image[None], block), [across**2, -1])
        return tf.gather(by_block, grid.y * across + grid.x)

    flat = tf.reshape(pixels, [-1, block * block * channels])
    mean, deviation = same_pixels(source.mean), same_pixels(source.deviation)
    return Standardised(flat, mean, deviation, source.limit).tensor()


def _join_rows(rows: Tensor, index: Tensor, precision: Tensor) -> Tensor:
    """Joins the float32 `rows` `[R, D]` that `index` `[…, K]` names, into `[…, K × D]`."""
    width = rows.shape[1]

    def add_up(gradient: Tensor) -> Tensor:
        # Eigen adds these one number at a time, so pass it two floats as one complex number.
        pairs = tf.bitcast(
            tf.reshape(tf.cast(gradient, tf.float32), [-1, width // 2, 2]), tf.complex64
        )
        sums = tf.unsorted_segment_sum(pairs, tf.reshape(index, [-1]), tf.shape(rows)[0])
        return tf.reshape(tf.bitcast(sums, tf.float32), [-1, width])

    gather = tf.custom_gradient(lambda x: (tf.gather(tf.cast(x, precision), index), add_up))
    joined = index.shape[-1] * width
    result = tf.reshape(gather(rows), tf.concat([tf.shape(index)[:-1], [joined]], 0))
    result.set_shape([*index.shape[:-1], joined])
    return result
