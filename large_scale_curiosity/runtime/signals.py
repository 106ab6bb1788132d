"""Turns SIGINT and SIGTERM into a request to stop at the end of the update."""

import contextlib
import os
import signal
import threading
from types import FrameType
from typing import Any, Self

_NOTICE = b"\nStopping: the run saves at the end of this update. Ctrl-C again quits at once.\n"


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
