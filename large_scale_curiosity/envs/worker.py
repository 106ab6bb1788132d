"""The program of a worker process, which loads neither TensorFlow nor MPI."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import traceback
from typing import Any

from ..errors import UsageError
from . import kinds
from .channel import Channel
from .shared import Heartbeat

STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)


class _Host:
    """Holds the one object whose methods are the parent's commands."""

    def __init__(self, heartbeat: Heartbeat) -> None:
        self._heartbeat = heartbeat
        self._service: Any = None

    def answer(self, command: str, arguments: Any) -> tuple[UsageError | str | None, Any]:
        try:
            if command == "start":
                self._start(*arguments)
                return None, None
            return None, getattr(self._service, command)(*arguments)
        except UsageError as error:
            return error, None
        except Exception:
            return traceback.format_exc(), None

    def _start(self, path: list[str], pickled: bytes) -> None:
        sys.path[:] = path  # So that the user's own modules can be imported.
        service, spec, arguments = pickle.loads(pickled)
        gc.freeze()  # Collecting the libraries' objects would take most of the time to exit.
        if not kinds.of(spec.config).papers:
            _let_simulators_be_stopped()
        self._service = service(self._heartbeat, spec, *arguments)

    def close(self) -> None:
        if self._service is not None:
            self._service.close()


def _on_stopping_signals(handler: Any) -> None:
    for number in STOPPING_SIGNALS:
        signal.signal(number, handler)
        signal.siginterrupt(number, False)


def _let_simulators_be_stopped() -> None:
    """A user's environment may wait for its `terminate()`, so its children must not ignore it."""
    _on_stopping_signals(lambda number, frame: None)  # Unlike SIG_IGN, it ends at an exec.
    os.register_at_fork(after_in_child=lambda: _on_stopping_signals(signal.SIG_DFL))


def _start_watchdog(lifeline: int) -> None:
    """Kills this worker and its simulators a second after the parent's end of a pipe closes.

    A thread could not, while an environment hangs in code that holds Python's lock.
    """
    script = "read line; sleep 1; kill -s KILL 0"
    subprocess.Popen(script, shell=True, stdin=lifeline, stdout=subprocess.DEVNULL)


def main() -> None:
    """Answers each `(command, arguments)` with `(error, result)` until the parent hangs up."""
    socket, lifeline, heartbeat = descriptors = list(map(int, sys.argv[1:]))
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    sys.stdout = sys.stderr
    # A scheduler signals every process of a job. The parent decides when we stop, and the
    # maze's engine, which inherits this, lasts until the run has saved.
    _on_stopping_signals(signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPPING_SIGNALS)
    _start_watchdog(lifeline)
    channel, host = Channel(socket), _Host(Heartbeat(heartbeat))
    try:
        while channel.wait():
            channel.send(host.answer(*channel.receive()))
    except EOFError, OSError:
        host.close()
