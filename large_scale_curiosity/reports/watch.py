"""Times any program that writes Baselines' `progress.csv` into `OPENAI_LOGDIR`."""

import contextlib
import csv
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from ..errors import RunError

_POLL_SECONDS = 0.1
# Reading a program's memory slows it, so we then wait this many times as long as the reading took.
_MEMORY_PAUSE = 200


@dataclass(frozen=True)
class Timing:
    """One run of a program.

    Attributes:
        rows: Its `progress.csv`, less the first update, which includes warming up.
        startup: Seconds from its launch to its first rollout.
        memory: The peak bytes of all its processes, with shared pages counted once.
    """

    rows: list[dict[str, str]]
    startup: float
    memory: int

    @property
    def steps_per_second(self) -> float:
        return len(self.rows) / sum(1 / float(row["tps"]) for row in self.rows)

    def mean(self, column: str) -> float:
        return sum(float(row[column]) for row in self.rows) / len(self.rows)


def watch(command: list[str] | str, updates: int) -> Timing:
    """Runs a command, or a shell line, for `updates` after its first, and then ends it."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as output:
        progress, launched = Path(scratch, "run", "progress.csv"), time.monotonic()
        process = psutil.Popen(
            command,
            shell=isinstance(command, str),
            env=os.environ | {"OPENAI_LOGDIR": str(progress.parent)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        memory, next_reading, startup = 0, launched, 0.0
        try:
            while True:
                ended, rows, now = process.poll() is not None, _rows(progress), time.monotonic()
                if rows and not {"tps", "total_secs"} <= rows[0].keys():
                    raise RunError(f"The progress.csv of {command} lacks tps or total_secs.")
                if rows and not startup:
                    startup = now - launched - float(rows[-1]["total_secs"])
                if len(rows) > updates:
                    return Timing(rows[1 : updates + 1], startup, max(memory, _memory(process)))
                if ended:
                    output.seek(0)
                    last_words = "".join(output.readlines()[-10:]).rstrip()
                    raise RunError(f"The program ended after {len(rows)} updates:\n{last_words}")
                if now > next_reading:
                    busy = time.process_time()
                    memory = max(memory, _memory(process))
                    next_reading = now + _MEMORY_PAUSE * (time.process_time() - busy)
                time.sleep(_POLL_SECONDS)
        finally:
            _kill(process)


def _rows(progress: Path) -> list[dict[str, str]]:
    text = progress.read_text() if progress.exists() else ""
    return list(csv.DictReader(text[: text.rfind("\n") + 1].splitlines()))


def _family(process: psutil.Popen) -> list[psutil.Process]:
    with contextlib.suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def _memory(process: psutil.Popen) -> int:
    total = 0
    for member in _family(process):
        with contextlib.suppress(psutil.Error):
            usage = member.memory_full_info()
            total += getattr(usage, "pss", usage.rss)
    return total


def _kill(process: psutil.Popen) -> None:
    family = _family(process)
    for member in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    psutil.wait_procs(family, timeout=2)
