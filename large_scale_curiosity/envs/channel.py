"""Messages between a process and its worker."""

import os
import pickle
import select
import time
from multiprocessing.connection import Connection
from typing import Any

_SPIN_SECONDS = 0.0005


class Channel:
    """One end of a socket, over which pickled values pass."""

    def __init__(self, descriptor: int) -> None:
        self._connection = Connection(descriptor)
        self._poller = select.poll()
        self._poller.register(descriptor, select.POLLIN)

    def send(self, value: Any) -> None:
        self._connection.send_bytes(pickle.dumps(value))

    def wait(self, seconds: float | None = None) -> bool:
        """Whether a message, or the other end's closing, came in time."""
        # Waking a sleeping process takes longer than a cheap environment's step.
        deadline = time.perf_counter() + _SPIN_SECONDS
        while time.perf_counter() < deadline:
            if self._poller.poll(0):
                return True
            os.sched_yield()
        return bool(self._poller.poll(None if seconds is None else 1000 * seconds))

    def receive(self) -> Any:
        return pickle.loads(self._connection.recv_bytes())

    def close(self) -> None:
        self._connection.close()
