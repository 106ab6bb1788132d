"""Keeps other runs out of a folder on a filesystem that has no locks."""

import contextlib
import itertools
import os
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

BEAT_SECONDS = 2.0
_BEATS_MISSED = 10  # After these, the owner counts as dead.


@contextlib.contextmanager
def leased(path: Path) -> Iterator[None]:
    """Holds the file `path`, which names this process and has a count that keeps rising.

    Raises:
        BlockingIOError: A live process holds it.
    """
    _remove_if_abandoned(path)
    try:
        file = path.open("xb", buffering=0)
    except FileExistsError:
        raise BlockingIOError from None
    done = threading.Event()

    def beat() -> None:
        for count in itertools.count():
            with contextlib.suppress(OSError):  # A full disk is the run's to report.
                os.pwrite(file.fileno(), f"{_identity(os.getpid())}\n{count}\n".encode(), 0)
                os.fsync(file.fileno())
            if done.wait(BEAT_SECONDS):
                return

    heart = threading.Thread(target=beat, daemon=True)
    with file:
        heart.start()
        try:
            yield
        finally:
            done.set()
            heart.join()
            path.unlink(missing_ok=True)


def _identity(pid: int) -> str:
    """With its time of birth, since process numbers are used again."""
    return f"{pid} {socket.gethostname()} {psutil.Process(pid).create_time():.0f}"


def _remove_if_abandoned(path: Path) -> None:
    """Watches the count, not the file's date: the clocks of two hosts may differ."""
    with contextlib.suppress(FileNotFoundError):
        first = path.read_bytes()
        owner = first.decode(errors="replace").partition("\n")[0]
        with contextlib.suppress(ValueError, psutil.Error):
            if owner == _identity(int(owner.partition(" ")[0])):
                return  # It is on this host, and counts as live even if it is suspended.
        for _ in range(_BEATS_MISSED):
            time.sleep(BEAT_SECONDS)
            if path.read_bytes() != first:
                return
        path.unlink()
