"""The time spent in each phase of an update, and a trace of it."""

import contextlib
import json
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PHASES = ("emulation", "acting", "reward", "learning", "exchange")
# Only the first graph runs of each phase are traced. The rest look the same and fill the file.
_TRACED_RUNS = 8


class Stopwatch:
    """`with stopwatch(phase):` adds to `seconds[phase]`, less any phase within it."""

    def __init__(self) -> None:
        self._open: list[str] = []
        self._events: list[dict[str, Any]] | None = None
        self._traced: Counter[str] = Counter()
        self.reset()

    def reset(self) -> None:
        self.seconds = dict.fromkeys(PHASES, 0.0)

    @contextlib.contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        self._open.append(phase)
        start = time.perf_counter()
        try:
            yield
        finally:
            spent = time.perf_counter() - start
            self.seconds[self._open.pop()] += spent
            if self._open:
                self.seconds[self._open[-1]] -= spent
            if self._events is not None:
                self._add_event(phase, 0, (time.time() - spent) * 1e6, spent * 1e6)

    @contextlib.contextmanager
    def tracing(self, path: Path) -> Iterator[None]:
        """Writes what happens within as a trace for Chrome or Perfetto."""
        self._events = []
        yield
        path.write_text(json.dumps({"traceEvents": self._events}))
        self._events = None

    @property
    def is_tracing(self) -> bool:
        return self._events is not None

    def wants_operations(self) -> bool:
        """Whether the next run of the graph should be traced."""
        if self._events is None or not self._open:
            return False
        self._traced[self._open[-1]] += 1
        return self._traced[self._open[-1]] <= _TRACED_RUNS

    def add_operations(self, step_stats: Any) -> None:
        """Adds the operations of a traced run, from its `RunMetadata`."""
        for device in step_stats.dev_stats:
            for node in device.node_stats:
                kind = node.timeline_label.partition("= ")[2].partition("(")[0] or node.node_name
                start, length = node.all_start_micros, node.all_end_rel_micros
                self._add_event(kind, node.thread_id, start, length, node=node.node_name)

    def _add_event(self, name: str, thread: int, start: float, length: float, **args: str) -> None:
        assert self._events is not None
        event = {"name": name, "ph": "X", "pid": 0, "tid": thread, "ts": start, "dur": length}
        self._events.append(event | {"args": args})
