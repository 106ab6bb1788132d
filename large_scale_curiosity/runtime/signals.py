"""Keeps signals away from the arithmetic, and turns two of them into a request to stop."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any, Self

_NOTICE = b"\nStopping: the run saves at the end of this update. Ctrl-C again quits at once.\n"
_FROM_OUTSIDE = set(signal.Signals) - {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Holds signals back from this thread, and for good from any thread that it starts.

    oneDNN's matrix product points the stack at a buffer on the heap (`mov(rsp, ARG_WS)` in its
    source). A handler that ran just then would overwrite whatever lies below that buffer.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, _FROM_OUTSIDE)  # It may raise a pending Ctrl-C.
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class StopRequest:
    """While entered, `signal` holds the number of a signal that came, or 0."""

    def __init__(self, announce: bool) -> None:
        self.signal = 0
        self._announce = announce
        self._before: dict[int, Any] = {}

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and self.signal:
            raise KeyboardInterrupt
        if self._announce and not self.signal:
            with contextlib.suppress(OSError):
                os.write(2, _NOTICE)  # `print` may not be entered twice.
        self.signal = number

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._before[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
