"""This rank's share of the machine: cores, memory and a GPU."""

import contextlib
import ctypes
import math
import os
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from ..interfaces import Comm
from . import cuda, devices

_CGROUP = Path("/sys/fs/cgroup")
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -3, -4, -8  # From malloc.h.


@dataclass(frozen=True)
class Share:
    cores: int
    memory: float
    """Bytes."""


def claim_share(comm: Comm) -> Share:
    """Divides the machine among its ranks. Call it before TensorFlow loads."""
    linux = hasattr(os, "sched_getaffinity")
    mine = os.sched_getaffinity(0) if linux else set(range(os.cpu_count() or 1))
    free = min(psutil.virtual_memory().available, _container_limit("memory.max"))
    gpus = cuda.allowed_gpus()
    place, neighbours = comm.node_gather((mine, gpus, free))
    # A core that several ranks may use counts as a part of one for each.
    cores = sum(1 / sum(core in theirs for theirs, _, _ in neighbours) for core in mine)
    cores = min(cores, _container_limit("cpu.max") / len(neighbours))
    # Free memory changes from moment to moment, so ranks with the same GPUs take one ranking.
    ranking = next(theirs for _, theirs, _ in neighbours if set(theirs) == set(gpus))
    devices.process.gpu = ranking[place % len(ranking)] if ranking else None
    devices.process.is_ours |= comm.size > 1
    return Share(max(1, int(cores + 1e-6)), neighbours[0][2] / len(neighbours))


def _container_limit(name: str) -> float:
    """A cgroup's limit on memory in bytes, or on cores."""
    file = _CGROUP / name
    amount, *period = file.read_text().split() if file.is_file() else ["max"]
    return math.inf if amount == "max" else int(amount) / int(period[0] if period else 1)


@contextlib.contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Tells glibc to reuse large blocks, not return them and fault them in again each step.

    It cannot be asked for its settings, so afterwards it gets those at which its defaults settle.
    The limit on arenas cannot be lifted.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for setting in ((_TRIM_THRESHOLD, 2**31 - 1), (_MMAP_MAX, 0), (_ARENA_MAX, 1)):
        libc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in ((_TRIM_THRESHOLD, 2**26), (_MMAP_THRESHOLD, 2**25), (_MMAP_MAX, 2**16)):
            libc.mallopt(*setting)
        libc.malloc_trim(0)
