"""The parent's handle on one worker process."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cloudpickle

from ..errors import RunError, UsageError
from .shared import map_arrays, new_memory
from .worker import PULSE

_LAUNCHER_PREFIXES = ("OMPI_", "PMI_", "PMIX_", "HYDRA_", "MPIR_", "I_MPI_")
_START_SECONDS = 60.0
_WAIT_SECONDS = 0.25


class Worker:
    """Sends commands to a `worker.Service`, and turns its failures into errors.

    The worker is a new interpreter, not a `multiprocessing` child, so it never runs the
    user's script again: scripts need no main guard, and notebooks work.
    """

    def __init__(self, timeout: float, memory: int | None = None) -> None:
        self._timeout = timeout
        ours, theirs = socket.socketpair()
        pulse_memory = new_memory()
        self._pulse = map_arrays(pulse_memory, PULSE)["pulse"]
        descriptors = [theirs.fileno(), pulse_memory, pulse_memory if memory is None else memory]
        arguments = map(str, [descriptors[0], os.getpid(), *descriptors[1:]])
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__package__}.worker as w; w.main()", *arguments],
            stdin=subprocess.DEVNULL,
            pass_fds=descriptors,
            env=_environment(),
            process_group=0,
        )
        theirs.close()
        os.close(pulse_memory)
        self._connection = Connection(ours.detach())
        # The working folder too, as `python -m` has it, for `--env module:factory`.
        self._connection.send([*sys.path, str(Path.cwd())])

    @property
    def pid(self) -> int:
        return self._process.pid

    def send(self, command: str, *arguments: Any) -> None:
        try:
            message = cloudpickle.dumps((command, arguments))
        except (TypeError, cloudpickle.pickle.PicklingError) as error:
            raise UsageError(f"The environment's factory cannot go to a worker: {error}") from None
        try:
            self._connection.send_bytes(message)
        except ConnectionError:
            raise self._death() from None

    def receive(self) -> Any:
        """The answer to the oldest command. It waits as long as the worker makes progress."""
        # Short waits are counted, not timed, so that a suspended job does not look hung.
        beats, silent = self._pulse[0], 0.0
        while not self._connection.poll(_WAIT_SECONDS):
            silent = silent + _WAIT_SECONDS if self._pulse[0] == beats else 0.0
            beats = self._pulse[0]
            if silent > self._timeout + (0 if beats else _START_SECONDS):
                self._process.kill()
                raise RunError(
                    f"Environment {self._pulse[1]} hangs: it gave no answer in "
                    f"{self._timeout:g} s. If it is only slow, raise --env_timeout."
                )
        try:
            error, result = self._connection.recv()
        except (EOFError, ConnectionError):
            raise self._death() from None
        if isinstance(error, str):
            raise RunError(f"Environment {self._pulse[1]} failed.\n{error.rstrip()}")
        if error is not None:
            raise error
        return result

    def _death(self) -> RunError:
        status = self._process.wait()
        how = f"of {signal.Signals(-status).name}" if status < 0 else f"with status {status}"
        return RunError(f"The worker that ran environment {self._pulse[1]} died {how}.")

    def hang_up(self) -> None:
        """Tells the worker to close its environments and exit."""
        self._connection.close()

    def close(self) -> None:
        """Ends the worker and whatever it started."""
        self.hang_up()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()


def _environment() -> dict[str, str]:
    """Ours, less the launcher's variables, which would make a worker look like a rank."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(_LAUNCHER_PREFIXES)}
    paths = [str(Path(__file__).parents[2]), *filter(None, [kept.get("PYTHONPATH")])]
    return kept | {
        "PYTHONPATH": os.pathsep.join(paths),
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    }
