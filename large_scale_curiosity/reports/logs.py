"""A run's log files, in the formats of OpenAI Baselines."""

import contextlib
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..interfaces import Episode, State
from .log_files import (
    MONITOR,
    PROGRESS,
    TEXT_LOG,
    Contents,
    csv_line,
    encoded,
    is_log,
    monitor_header,
    restore,
    set_aside,
)
from .record import RECORD, Entry, Record
from .salvage import salvage

_MONITOR_SECONDS = 1.0  # Opening a hundred monitor files after every quick update would slow it.
_WIDEST_PADDING = 30


class Logs:
    """`progress.csv`, a text log for each rank, and a monitor file for each environment.

    Everything goes to the record first, and a checkpoint holds a place in that record. Opening
    the logs with its state makes the files what they were at that place, `timesteps` into the run.

    Attributes:
        started: When the run began, in seconds since the epoch.
        remarks: What the user should be told about the files that were found.
    """

    def __init__(
        self, folder: Path, env_id: str, envs: int, state: State | None = None, timesteps: int = 0
    ) -> None:
        self._folder = folder
        self.started: float = state["started"] if state else time.time()
        self.remarks: list[str] = []
        self._lock = threading.Lock()
        self._waiting: defaultdict[str, bytes] = defaultdict(bytes)
        self._flushed_at = time.monotonic()
        monitors = map(_monitor, range(envs))
        header = monitor_header(self.started, env_id)

        self._record = Record(folder)
        later: Iterable[Entry]
        if self._record.find(state):
            later = self._record.after()
        else:
            assert state is not None
            later = self._begin_record_from_files(state, timesteps, header)
        self._restore_files(later)
        self._add({"text": {name: header for name in monitors if name not in self._sizes}})
        self._flush()

    def _begin_record_from_files(self, state: State, timesteps: int, header: str) -> list[Entry]:
        """For a run without an intact record. Returns what it logged after its checkpoint."""
        if "record" in state:
            self.remarks.append(f"{RECORD} is missing or damaged, so it is made from the logs.")
        if (self._folder / RECORD).stat().st_size:
            self._record.close()
            set_aside(self._folder / RECORD)
            self._record = Record(self._folder)
        kept, later, remarks = salvage(self._folder, state, timesteps, header)
        self._record.append(kept)
        self._record.sync()
        self.remarks += remarks
        return [later]

    def _restore_files(self, later: Iterable[Entry]) -> None:
        contents = Contents(self._record.before())
        wanted, self._columns = contents.files(), list(contents.columns)
        contents.add(later)
        unknown = {path.name: b"" for path in self._folder.iterdir() if is_log(path.name)}
        self.remarks += restore(self._folder, wanted, unknown | contents.files())
        self._record.drop_the_rest()
        self._rows = max(wanted.pop(PROGRESS).count(b"\n") - 1, 0)
        self._sizes = Counter({name: len(content) for name, content in wanted.items()})

    def note(self, message: str) -> None:
        with self._lock:
            self._add({"text": {TEXT_LOG: message + "\n"}})

    def write(self, rows: Sequence[Mapping[str, Any]], episodes: Iterable[Episode]) -> None:
        """Logs an update. `rows` has each rank's columns, and rank 0's go to `progress.csv`."""
        text: defaultdict[str, str] = defaultdict(str)
        for episode in episodes:
            score = round(episode.score, 6)
            seconds = int((episode.ended_at - self.started) * 1e6) / 1e6
            text[_monitor(episode.env)] += f"{score},{episode.length},{seconds}\n"
        for rank, row in enumerate(rows):
            text[f"log-rank{rank:03d}.txt" if rank else TEXT_LOG] = _table(row)
        known = set(self._columns)
        new_columns = [name for name in rows[0] if name not in known]
        text[PROGRESS] = csv_line(map(rows[0].get, self._columns + new_columns))
        with self._lock:
            if new_columns:
                self._add_columns(new_columns)
            self._add({"text": text})
            self._rows += 1
            if time.monotonic() - self._flushed_at > _MONITOR_SECONDS:
                self._flush()

    def _add_columns(self, names: list[str]) -> None:
        contents, entry = Contents(self._record.before()), Entry(text={}, columns=names)
        written = {PROGRESS: contents.progress()}
        contents.add([entry])
        self._record.append(entry)
        self._columns += names
        for remark in restore(self._folder, {PROGRESS: contents.progress()}, written):
            self._add({"text": {TEXT_LOG: remark + "\n"}})

    def _add(self, entry: Entry) -> None:
        self._record.append(entry)
        for name, text in entry["text"].items():
            content = encoded(text)
            if name != PROGRESS:
                self._sizes[name] += len(content)
            if name.endswith(MONITOR):
                self._waiting[name] += content
            else:
                self._append(name, content)

    def _append(self, name: str, content: bytes) -> None:
        with (self._folder / name).open("ab") as stream:
            stream.write(content)

    def _flush(self) -> None:
        while self._waiting:
            self._append(*self._waiting.popitem())
        self._flushed_at = time.monotonic()

    def get_state(self) -> State:
        """`rows` and `sizes` are for salvaging the files, should the record be lost."""
        return {
            "started": self.started,
            "record": self._record.get_state(),
            "rows": self._rows,
            "sizes": dict(self._sizes),
        }

    def sync(self) -> None:
        """Brings the files up to date, and waits for the disk. Any thread may call it.

        Only the record must reach the disk, since the files follow from it.
        """
        with self._lock:
            self._record.sync()
            self._flush()

    def close(self) -> None:
        """A failure here must not hide the one that ends the run. Resuming mends the files."""
        with contextlib.suppress(OSError):
            self.sync()
        with self._lock, contextlib.suppress(OSError):
            self._record.close()


def _monitor(env: int) -> str:
    return f"{env:02d}{MONITOR}"


def _table(row: Mapping[str, Any]) -> str:
    cells = {k: f"{v:.3g}" if isinstance(v, float) else str(v) for k, v in sorted(row.items())}
    left, right = (min(max(map(len, side)), _WIDEST_PADDING) for side in (cells, cells.values()))
    rule = "-" * (left + right + 7)
    lines = [f"| {name.ljust(left)} | {value.ljust(right)} |" for name, value in cells.items()]
    return "\n".join([rule, *lines, rule, ""])
