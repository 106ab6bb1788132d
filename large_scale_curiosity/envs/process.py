"""The parent's handle on one worker process."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

from ..errors import EnvError
from .channel import Channel
from .make import EnvSpec
from .shared import Heartbeat, new_memory
from .worker import STOPPING_SIGNALS

_LAUNCHER_PREFIXES = ("OMPI_", "PMI_", "PMIX_", "HYDRA_", "MPIR_", "I_MPI_")
_START_SECONDS = 60.0
_WAIT_SECONDS = 0.25
_STDERR = 2


class Worker:
    """Calls the methods of an object in another process, and turns its failures into errors.

    The worker is a new interpreter, not a `multiprocessing` child, so it never runs the
    user's script again: scripts need no main guard, and notebooks work.

    Args:
        timeout: The seconds of silence after which the worker counts as hung.
        *shared: File descriptors that it inherits, under the same numbers.
    """

    def __init__(self, timeout: float, *shared: int) -> None:
        self._timeout = timeout
        ours, theirs = socket.socketpair()
        lifeline, writer = os.pipe()
        self._lifeline = os.fdopen(writer, "wb")
        heartbeat = new_memory()
        self._heartbeat = Heartbeat(heartbeat)
        descriptors = [theirs.detach(), lifeline, heartbeat]
        program = f"import {__package__}.worker as w; w.main()"
        # The worker inherits the mask, which protects it until it can ignore these signals.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING_SIGNALS)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", program, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=_STDERR,  # Ours may be a command's JSON.
                pass_fds=[*descriptors, *shared],
                env=_environment(),
                process_group=0,
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            for descriptor in descriptors:
                os.close(descriptor)
        self._channel = Channel(ours.detach())

    @property
    def pid(self) -> int:
        return self._process.pid

    def start(self, service: type, spec: EnvSpec, *arguments: Any) -> None:
        """Has the worker make `service(heartbeat, spec, *arguments)`, to take later commands."""
        pickled = pickle.dumps((service, spec, arguments))
        # The working folder too, as `python -m` has it, for `--env module:factory`.
        self.send("start", [*sys.path, str(Path.cwd())], pickled)

    def send(self, command: str, *arguments: Any) -> None:
        try:
            self._channel.send((command, arguments))
        except ConnectionError:
            raise self._death() from None

    def receive(self) -> Any:
        """The answer to the oldest command. It waits as long as the worker makes progress."""
        # Short waits are counted, not timed, so that a suspended job does not look hung.
        heartbeat, beats, silent = self._heartbeat, 0, 0.0
        while not self._channel.wait(_WAIT_SECONDS):
            if self._process.poll() is not None:  # A simulator that it forked holds the socket.
                raise self._death()
            silent = silent + _WAIT_SECONDS if heartbeat.count == beats else 0.0
            beats = heartbeat.count
            if silent > self._timeout + (0 if beats else _START_SECONDS):
                self._process.kill()
                raise EnvError(
                    f"Environment {heartbeat.env} hangs: it gave no answer in "
                    f"{self._timeout:g} s. If it is only slow, raise --env_timeout."
                )
        try:
            error, result = self._channel.receive()
        except EOFError, OSError:
            raise self._death() from None
        if isinstance(error, str):
            raise EnvError(f"Environment {heartbeat.env} failed.\n{error.rstrip()}")
        if error is not None:
            raise error
        return result

    def _death(self) -> EnvError:
        status = self._process.wait()
        how = f"of {signal.Signals(-status).name}" if status < 0 else f"with status {status}"
        return EnvError(f"The worker that ran environment {self._heartbeat.env} died {how}.")

    def hang_up(self) -> None:
        """Tells the worker to close its environments and exit."""
        self._channel.close()

    def close(self) -> None:
        """Ends the worker and whatever it started."""
        if self._lifeline.closed:
            return
        self.hang_up()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        self._lifeline.close()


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
