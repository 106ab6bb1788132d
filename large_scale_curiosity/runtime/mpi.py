"""Ranks under `mpiexec` or `srun`. Nothing else imports mpi4py, and a lone process never does."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from .. import files
from ..errors import UsageError, install_hint
from ..interfaces import Array, Comm
from . import devices
from .stopping import Stopped, leave_a_stand_in

_LAUNCHERS = {
    "OMPI_COMM_WORLD_SIZE": ("Open MPI's mpiexec", "OMPI_COMM_WORLD_RANK"),
    "PMI_SIZE": ("an MPICH launcher", "PMI_RANK"),
    "SLURM_STEP_NUM_TASKS": ("srun", "SLURM_PROCID"),
}
_SET_BY_MPIEXEC = {"OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS"}


def launcher() -> tuple[str, int, int]:
    """Who started this process, how many it started, and which of them this is."""
    if _in_slurm_shell() and not _SET_BY_MPIEXEC & os.environ.keys():
        return "", 1, 0
    for size, (name, rank) in _LAUNCHERS.items():
        if size in os.environ:
            return name, int(os.environ[size]), int(os.environ.get(rank, 0))
    return "", 1, 0


def _in_slurm_shell() -> bool:
    """Whether this was typed into `srun -n 4 --pty bash`, and so only looks like one of four."""
    if "SLURM_PTY_PORT" not in os.environ or os.environ.get("SLURM_PROCID", "0") != "0":
        return False
    try:
        task = psutil.Process(int(os.environ["SLURM_TASK_PID"]))
        # The tasks of an srun typed into that shell inherit the variable, but get no terminal.
        return task.pid != os.getpid() and task.terminal() is not None
    except KeyError, psutil.Error:  # A container may hide the shell.
        return True


def find_mpiexec() -> str | None:
    # The `mpich` wheel puts its launcher beside Python, and mpi4py prefers its library.
    folders = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return shutil.which("mpiexec", path=folders)


def describe(comm: Comm) -> str:
    """The library that joins the ranks."""
    if not isinstance(comm, MpiComm):
        raise UsageError("The launcher started lone copies, or is of a kind that we do not know.")
    name, version = sys.modules["mpi4py.MPI"].get_vendor()
    return f"{name} {'.'.join(map(str, version))}, {comm.size} ranks started by {launcher()[0]}"


class MpiComm(Comm):
    """Each exchange begins with a vote on whether to go on, so one rank can stop all of them."""

    def __init__(self, mpi: Any) -> None:
        self._mpi = mpi
        self._world = mpi.COMM_WORLD
        self.rank, self.size = self._world.Get_rank(), self._world.Get_size()
        self._stopped = False

    def _vote(self, ballot: int) -> int:
        """The highest: −1 to go on, 0 for a failure, or a signal's number."""
        highest = np.array([ballot])
        self._world.Allreduce(self._mpi.IN_PLACE, highest, self._mpi.MAX)
        self._stopped = bool(highest[0] >= 0)
        return int(highest[0])

    def _go_on(self) -> None:
        if (number := self._vote(-1)) >= 0:
            raise Stopped(number)

    def stop_all(self, number: int) -> None:
        if not self._stopped:
            self._vote(number)
        self._world.Barrier()

    def sum_in_place(self, arrays: list[Array]) -> None:
        self._go_on()
        for array in arrays:
            self._world.Allreduce(self._mpi.IN_PLACE, array)

    def broadcast(self, value: Any) -> Any:
        self._go_on()
        return self._world.bcast(value)

    def gather(self, value: Any) -> list[Any]:
        self._go_on()
        return self._world.gather(value) or []

    def all_gather(self, value: Any) -> list[Any]:
        self._go_on()
        return list(self._world.allgather(value))

    def node_gather(self, value: Any) -> tuple[int, list[Any]]:
        # By name, since a split by shared memory may be fooled by containers and namespaces.
        host = self._mpi.Get_processor_name()
        near = [(r, v) for r, (h, v) in enumerate(self.all_gather((host, value))) if h == host]
        return [rank for rank, _ in near].index(self.rank), [value for _, value in near]


def connect() -> Comm:
    name, size, rank = launcher()
    # A closed terminal ends MPICH's mpiexec, whose ranks then get SIGKILL with no warning.
    # A user's script is not ours to fork.
    may_fork = devices.process.is_ours and "mpi4py.MPI" not in sys.modules
    if "MPI_LOCALNRANKS" in os.environ and rank == 0 and may_fork and sys.platform == "linux":
        leave_a_stand_in()
    if size == 1:
        return Comm()
    if "OMPI_COMM_WORLD_SIZE" in os.environ and "MPI4PY_LIBMPI" not in os.environ:
        os.environ.setdefault("MPI4PY_MPIABI", "openmpi")  # Even if the `mpich` wheel is there.
    try:
        from mpi4py import MPI
    except ImportError, RuntimeError:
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


def from_root[T](comm: Comm, compute: Callable[[], T]) -> T:
    """Computes on rank 0, and gives all ranks the result."""
    result: T = comm.broadcast(compute() if comm.rank == 0 else None)
    return result
