"""This rank's share of the machine: cores, memory and a GPU."""

import ctypes
import itertools
import math
import os
import platform
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psutil

from ..errors import UsageError
from ..graph.framework import has_gpu, tf
from ..interfaces import Comm

_CGROUP = Path("/sys/fs/cgroup")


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
    gpus = gpus_by_free_memory(os.environ.get("CUDA_VISIBLE_DEVICES"), _list_gpus())
    place, neighbours = comm.node_gather((mine, gpus, free))
    # A core that several ranks may use counts as a part of one for each.
    cores = sum(1 / sum(core in theirs for theirs, _, _ in neighbours) for core in mine)
    cores = min(cores, _container_limit("cpu.max") / len(neighbours))
    # Free memory changes from moment to moment, so ranks with the same GPUs take one ranking.
    ranking = next(theirs for _, theirs, _ in neighbours if set(theirs) == set(gpus))
    if ranking:
        os.environ["CUDA_VISIBLE_DEVICES"] = ranking[place % len(ranking)]
        os.environ.setdefault("TF_DETERMINISTIC_OPS", "1")
    return Share(max(1, int(cores + 1e-6)), neighbours[0][2] / len(neighbours))


def _container_limit(name: str) -> float:
    """A cgroup's limit on memory in bytes, or on cores."""
    file = _CGROUP / name
    amount, *period = file.read_text().split() if file.is_file() else ["max"]
    return math.inf if amount == "max" else int(amount) / int(period[0] if period else 1)


def _list_gpus() -> str:
    if not shutil.which("nvidia-smi"):
        return ""
    query = ["nvidia-smi", "--query-gpu=index,uuid,memory.free", "--format=csv,noheader,nounits"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return "" if answer.returncode else answer.stdout


def gpus_by_free_memory(visible: str | None, listing: str) -> list[str]:
    """The GPUs that we may use, as `CUDA_VISIBLE_DEVICES` would name them, freest first.

    Args:
        visible: That variable: numbers, UUIDs or their beginnings. None allows all.
        listing: `index, uuid, free memory` lines from nvidia-smi.
    """
    rows = [[cell.strip() for cell in line.split(",")] for line in listing.splitlines()]
    names = [row[1] for row in rows] if visible is None else map(str.strip, visible.split(","))

    def free(name: str) -> int:
        found = (row[2] for row in rows if name == row[0] or row[1].startswith(name))
        return next((int(amount) for amount in found if amount.isdigit()), 0)

    # As for CUDA, an entry such as -1 hides itself and all after it.
    allowed = itertools.takewhile(lambda n: n.isdigit() or n.startswith(("GPU-", "MIG-")), names)
    return sorted(allowed, key=free, reverse=True)


def keep_freed_memory() -> None:
    """Tells glibc to reuse large blocks, not return them and fault them in again each step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # From malloc.h.
        for setting, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(setting, value)


def check_bfloat16() -> None:
    """Refuses bfloat16 where it would be emulated, and so slower than float32."""
    if has_gpu():
        details = tf.config.experimental.get_device_details(tf.config.get_visible_devices("GPU")[0])
        if details.get("compute_capability", (0,)) < (8,):
            raise UsageError("--precision bfloat16 needs a GPU of compute capability 8 or more.")
    elif not processor_flags() & {"avx512_bf16", "amx_bf16"}:
        raise UsageError(
            "--precision bfloat16 would be slower than float32 on this processor, which has "
            "neither AVX512-BF16 nor AMX."
        )


def processor_flags() -> set[str]:
    cpuinfo = Path("/proc/cpuinfo")
    return set(cpuinfo.read_text().split()) if cpuinfo.is_file() else set()
