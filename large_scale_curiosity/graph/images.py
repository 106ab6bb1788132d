"""How a batch's images reach the graph: each once, with the rows that make up observations."""

from collections.abc import Callable

import numpy as np

from ..interfaces import Array, Spaces
from ..parts import Part
from .framework import Operation, Tensor, tf
from .observations import words_per_image


def as_words(images: Array) -> Array:
    """uint8 `[R, *frame]` as int64 `[R, words_per_image]`."""
    return np.ascontiguousarray(images).reshape(len(images), -1).view(np.int64)


class ImageTable:
    """Attributes:
    words: The table. It is fed with each part, unless `upload` has put it on the device.
    rows: Those of `Inputs.distinct`, `[B, S, stack]`.
    upload: Takes `uploaded`. None on a processor.
    """

    def __init__(self, spaces: Spaces, final_obs: bool, for_cpu: bool) -> None:
        self._final_obs = final_obs
        shape = [None, words_per_image(spaces)]
        self.rows = tf.placeholder(tf.int64, [None, None, spaces.stack], "rows")
        self.words = self.uploaded = tf.placeholder(tf.int64, shape, "images")
        self.upload: Operation | None = None
        if spaces.is_image and not for_cpu:
            empty = tf.zeros([0, shape[1]], tf.int64)
            local = [tf.GraphKeys.LOCAL_VARIABLES]
            resident = tf.Variable(empty, False, local, name="resident_images", shape=shape)
            self.upload = resident.assign(self.uploaded, read_value=False)
            self.words = tf.identity(resident)
        self.readers: dict[Tensor, Callable[[Part], Array]] = {
            self.words: self._read_words,
            self.rows: self._read_rows,
        }

    def _read_words(self, part: Part) -> Array:
        return as_words(part.batch.frames[np.unique(part.distinct(self._final_obs))])

    def _read_rows(self, part: Part) -> Array:
        rows = part.distinct(self._final_obs)
        return rows if part.frames_on_device else np.searchsorted(np.unique(rows), rows)
