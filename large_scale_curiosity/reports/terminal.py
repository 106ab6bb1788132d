"""What the commands show: messages, and progress as a bar or, in a pipe, as plain lines."""

import os
import sys
import threading
import time
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_LINE_SECONDS = 30  # In a pipe, a long update prints a line this often.
_BAR = "{percentage:3.0f}%|{bar}| {desc}"

QUIET = ContextVar("quiet", default=False)
"""While it is set, `say` and the bars show nothing."""


class Bar(tqdm):
    """tqdm's own lock is a named semaphore, which a killed run would leave behind."""

    _lock = threading.RLock()


def say(message: str) -> None:
    """Prints a line. If the reader has gone, as `tee` does on Ctrl-C, output is discarded."""
    if QUIET.get():
        return
    try:
        Bar.write(message)
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def note(message: str) -> None:
    """A remark from a command whose standard output is kept for its result."""
    print(message, file=sys.stderr)


def _duration(seconds: float) -> str:
    days, rest = divmod(int(seconds), 86_400)
    clock = str(tqdm.format_interval(rest))
    return f"{days}d {clock}" if days else clock


class ProgressBar:
    """The steps done, the speed, the score and the time left."""

    def __init__(self, total: int, done: int, steps_per_update: int) -> None:
        self._total, self._done, self._per_update = total, done, steps_per_update
        self._score: float | None = None
        self._rate: float | None = None
        self._started = self._shown = time.monotonic()
        self._bar: Any = None
        in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
        if (sys.stdout.isatty() or in_notebook) and not QUIET.get():
            width = {"ncols": 100} if in_notebook else {"dynamic_ncols": True}
            self._bar = Bar(total=total, initial=done, file=sys.stdout, bar_format=_BAR, **width)

    def _status(self, steps: int) -> str:
        elapsed = time.monotonic() - self._started
        rate = self._rate or (steps - self._done) / elapsed
        left = _duration(max(self._total - steps, 0) / rate) if rate else "?"
        score = "-" if self._score is None else f"{self._score:.2f}"
        return f"{steps:,}/{self._total:,} steps, {rate:,.0f} steps/s, score {score}, {left} left"

    def _show(self, steps: int, line_prefix: str) -> None:
        self._shown = time.monotonic()
        if self._bar is None:
            say(line_prefix + self._status(steps))
        else:
            self._bar.n = min(steps, self._total)
            self._bar.set_description_str(self._status(steps))

    def within_update(self, fraction: float) -> None:
        if time.monotonic() - self._shown > (_LINE_SECONDS if self._bar is None else 0.2):
            self._show(self._done + int(fraction * self._per_update), "  ... ")

    def after_update(self, row: Mapping[str, Any]) -> None:
        self._done, self._score = row["timesteps"], row["eprew"]
        self._rate = row["tps"] if self._rate is None else 0.7 * self._rate + 0.3 * row["tps"]
        self._show(self._done, f"update {row['n_updates']}: ")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
