"""Turns the signals that end a job into an immediate save and a request to stop."""

import contextlib
import functools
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
_saves: list[Callable[[], None]] = []  # Of the runs under way.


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
                _save_quietly()

    def __enter__(self) -> Self:
        if threading.current_thread() is not threading.main_thread():
            return self
        _saves.append(self._save)
        self._undo.callback(_saves.pop)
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


def _save_quietly() -> None:
    """The main thread saves again as it stops, and reports any failure."""
    for save in list(_saves):
        with contextlib.suppress(Exception):
            save()


@functools.cache
def leave_a_stand_in() -> None:
    """Goes on in a child process, so that a SIGKILL meant for this one leaves time to save.

    The stand-in passes on signals and the exit status. If it dies, the child saves and exits.
    Call it before MPI or TensorFlow starts, since neither survives a fork.
    """
    lifeline, held = os.pipe()
    if child := os.fork():
        for number in (*_ALWAYS, *_UNLESS_CLAIMED):
            signal.signal(number, lambda number, frame: os.kill(child, number))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os._exit(status if status >= 0 else 128 - status)
    os.close(held)
    os.setsid()  # A launcher signals the whole process group.

    def outlive() -> None:
        os.read(lifeline, 1)
        _save_quietly()
        os._exit(1)

    threading.Thread(target=outlive, daemon=True).start()
