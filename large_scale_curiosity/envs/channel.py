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
        self._misses = self._waits_without_spinning = 0

    def send(self, value: Any) -> None:
        self._connection.send_bytes(pickle.dumps(value))

    def wait(self, seconds: float | None = None) -> bool:
        """Whether a message, or the other end's closing, came in time."""
        return self._spin() or bool(self._poller.poll(None if seconds is None else 1000 * seconds))

    def _spin(self) -> bool:
        """Waking a sleeping process takes longer than a cheap environment's step.

        But on a busy machine each yield loses a whole time slice, so misses make it rarer.
        """
        if self._waits_without_spinning:
            self._waits_without_spinning -= 1
            return False
        deadline = time.perf_counter() + _SPIN_SECONDS
        while time.perf_counter() < deadline:
            if self._poller.poll(0):
                self._misses = max(self._misses - 1, 0)
                return True
            os.sched_yield()
        self._waits_without_spinning = 2**self._misses - 1
        self._misses = min(self._misses + 3, 8)
        return False

    def receive(self) -> Any:
        return pickle.loads(self._connection.recv_bytes())

    def close(self) -> None:
        self._connection.close()
