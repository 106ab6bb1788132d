"""Turns the signals that end a job into an immediate save and a request to stop."""

import contextlib
import os
import signal
import socket
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self

_NOTICE = b"\nStopping: saving the last finished update. Ctrl-C again quits at once.\n"
_ALWAYS = (signal.SIGINT, signal.SIGTERM)
# `nohup` ignores the first, and a script's own handler may want the second for requeueing.
_UNLESS_CLAIMED = (signal.SIGHUP, signal.SIGUSR1)


class Stopped(BaseException):
    """The run stops here: on a signal of this number, or with 0 because another rank failed."""

    def __init__(self, number: int) -> None:
        self.number = number


class StopSignals:
    """While entered, each such signal has a thread of its own call `save`.

    Python runs a handler only between the main thread's instructions, and that thread may be
    deep in the graph or in MPI. The thread hears of the signal at once, through a socket.

    Attributes:
        number: That of the signal which asks to stop, or 0.
    """

    def __init__(self, save: Callable[[], None], announce: bool) -> None:
        self.number = 0
        self._save = save
        self._announce = announce
        self._undo = contextlib.ExitStack()

    def check(self) -> None:
        """Call it often, wherever the work under way can be dropped."""
        if self.number:
            raise Stopped(self.number)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT == self.number:
            raise KeyboardInterrupt
        if self._announce and not self.number:
            with contextlib.suppress(OSError):
                os.write(2, _NOTICE)  # `print` may not be entered twice.
        self.number = number

    def _watch(self, reader: socket.socket, earlier_listener: int) -> None:
        while numbers := reader.recv(64):
            if earlier_listener != -1:  # Such as a notebook's event loop.
                with contextlib.suppress(OSError):
                    os.write(earlier_listener, numbers)
            if set(numbers) & {*_ALWAYS, *_UNLESS_CLAIMED}:
                # The main thread saves again as it stops, and reports any failure.
                with contextlib.suppress(Exception):
                    self._save()

    def __enter__(self) -> Self:
        if threading.current_thread() is not threading.main_thread():
            return self
        free = [n for n in _UNLESS_CLAIMED if signal.getsignal(n) in (signal.SIG_DFL, None)]
        for number in (*_ALWAYS, *free):
            before = signal.signal(number, self._handle) or signal.SIG_DFL
            self._undo.callback(signal.signal, number, before)
        reader, writer = (self._undo.enter_context(end) for end in socket.socketpair())
        writer.setblocking(False)
        earlier = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        watcher = threading.Thread(target=self._watch, args=(reader, earlier), daemon=True)
        watcher.start()
        self._undo.callback(watcher.join)
        self._undo.callback(writer.shutdown, socket.SHUT_WR)
        self._undo.callback(signal.set_wakeup_fd, earlier)
        return self

    def __exit__(self, *_: Any) -> None:
        self._undo.close()
