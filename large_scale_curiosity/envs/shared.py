"""Named arrays in memory that a process shares with its workers."""

import mmap
import os
import tempfile
from typing import Any

import numpy as np

from ..interfaces import Array

Layout = dict[str, tuple[tuple[int, ...], Any]]
"""The shape and type of each array."""

_ALIGNMENT = 64


def new_memory() -> int:
    """A file descriptor to share. It has no name, so not even `kill -9` leaves it behind."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("curiosity")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def map_arrays(descriptor: int, layout: Layout) -> dict[str, Array]:
    """Lays the arrays out in the shared memory, which grows to fit them."""
    offsets, size = {}, 0
    for name, (shape, dtype) in layout.items():
        offsets[name] = size
        size += -(-int(np.prod(shape)) * np.dtype(dtype).itemsize // _ALIGNMENT) * _ALIGNMENT
    if os.fstat(descriptor).st_size < size:
        os.ftruncate(descriptor, size)
    memory = mmap.mmap(descriptor, size)
    return {
        name: np.ndarray(shape, dtype, memory, offsets[name])
        for name, (shape, dtype) in layout.items()
    }


class Heartbeat:
    """How a worker shows that it is getting on, and which environment it is running."""

    def __init__(self, descriptor: int) -> None:
        self._cells = map_arrays(descriptor, {"cells": ((2,), np.int64)})["cells"].data

    def beat(self, env: int) -> None:
        cells = self._cells
        cells[0] += 1
        cells[1] = env

    @property
    def count(self) -> int:
        return self._cells[0]

    @property
    def env(self) -> int:
        return self._cells[1]
