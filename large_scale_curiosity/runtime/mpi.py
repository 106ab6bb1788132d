"""Ranks under `mpiexec` or `srun`. Nothing else imports mpi4py, and a lone process never does."""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from .. import files
from ..errors import UsageError, install_hint
from ..interfaces import Array, Comm

T = TypeVar("T")

_LAUNCHERS = {
    "OMPI_COMM_WORLD_SIZE": ("Open MPI's mpiexec", "OMPI_COMM_WORLD_RANK"),
    "PMI_SIZE": ("an MPICH launcher", "PMI_RANK"),
    "SLURM_STEP_NUM_TASKS": ("srun", "SLURM_PROCID"),
}


def launcher() -> tuple[str, int, int]:
    """Who started this process, how many it started, and which of them this is."""
    for size, (name, rank) in _LAUNCHERS.items():
        if size in os.environ:
            return name, int(os.environ[size]), int(os.environ.get(rank, 0))
    return "", 1, 0


class MpiComm(Comm):
    def __init__(self, mpi: Any) -> None:
        self._mpi = mpi
        self._world = mpi.COMM_WORLD
        self.rank, self.size = self._world.Get_rank(), self._world.Get_size()

    def sum_in_place(self, arrays: list[Array]) -> None:
        for array in arrays:
            self._world.Allreduce(self._mpi.IN_PLACE, array)

    def broadcast(self, value: Any) -> Any:
        return self._world.bcast(value)

    def gather(self, value: Any) -> list[Any]:
        return self._world.gather(value) or []

    def all_gather(self, value: Any) -> list[Any]:
        return list(self._world.allgather(value))

    def node_gather(self, value: Any) -> tuple[int, list[Any]]:
        # By name, since a split by shared memory may be fooled by containers and namespaces.
        host = self._mpi.Get_processor_name()
        near = [(r, v) for r, (h, v) in enumerate(self.all_gather((host, value))) if h == host]
        return [rank for rank, _ in near].index(self.rank), [value for _, value in near]


def connect() -> Comm:
    name, size, _ = launcher()
    if size == 1:
        return Comm()
    if "OMPI_COMM_WORLD_SIZE" in os.environ and "MPI4PY_LIBMPI" not in os.environ:
        os.environ.setdefault("MPI4PY_MPIABI", "openmpi")  # Even if the `mpich` wheel is there.
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        raise UsageError(
            f"{name} started {size} ranks, but there is no MPI library. {install_hint('mpi')}"
        ) from None
    comm = MpiComm(MPI)
    if comm.size != size:
        raise UsageError(
            f"{name} started {size} ranks, but mpi4py loaded {MPI.get_vendor()[0]}, which sees "
            f"{comm.size}: each would train alone. Use that library's own mpiexec, or set "
            "MPI4PY_LIBMPI to the path of the launcher's libmpi."
        )
    sys.excepthook = _show_and_abort
    comm.all_gather(None)  # Every rank has now mapped what they share.
    files.unlink_shared_memory("mpich_")
    return comm


def _show_and_abort(*error: Any) -> None:
    """For a script that calls `train` and does not catch its errors."""
    sys.__excepthook__(*error)
    abort_all(1)


def abort_all(status: int) -> None:
    """Ends every rank, if there are others; they would wait for this one for ever."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and not mpi.Is_finalized() and mpi.COMM_WORLD.Get_size() > 1:
        sys.stdout.flush()
        sys.stderr.flush()
        mpi.COMM_WORLD.Abort(status)


def from_root(comm: Comm, compute: Callable[[], T]) -> T:
    """Computes on rank 0, and gives all ranks the result."""
    result: T = comm.broadcast(compute() if comm.rank == 0 else None)
    return result
