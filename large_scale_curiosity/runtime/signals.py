"""Keeps signal handlers away from the arithmetic.

oneDNN's matrix product points the stack at a buffer on the heap (`mov(rsp, ARG_WS)` in its
source). A handler that ran just then would overwrite whatever lies below that buffer.
"""

import ctypes
import signal
from collections.abc import Callable
from typing import Any

# `signal.pthread_sigmask` builds a set of enums, which takes longer than a small network does.
_LIBC = ctypes.PyDLL(None)
_SignalSet = ctypes.c_char * 128
_BLOCK, _SET = int(signal.SIG_BLOCK), int(signal.SIG_SETMASK)
_FROM_OUTSIDE = _SignalSet()
_LIBC.sigfillset(_FROM_OUTSIDE)
for _fault in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL):
    _LIBC.sigdelset(_FROM_OUTSIDE, int(_fault))


def deferring[T](function: Callable[..., T], *arguments: Any) -> T:
    """Calls it with signals held back from this thread, and for good from any that it starts."""
    before = _SignalSet()
    _LIBC.pthread_sigmask(_BLOCK, None, before)
    try:
        _LIBC.pthread_sigmask(_BLOCK, _FROM_OUTSIDE, None)
        return function(*arguments)
    finally:
        _LIBC.pthread_sigmask(_SET, before, None)
