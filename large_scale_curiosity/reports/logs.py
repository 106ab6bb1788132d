"""A run's log files, in the formats of OpenAI Baselines."""

import csv
import io
import itertools
import json
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import files
from ..interfaces import Episode, State

PROGRESS = "progress.csv"


class Logs:
    """`progress.csv`, a text log for each rank, and a monitor file for each environment.

    A checkpoint records how far each had got. Opening them with that state drops what came
    after, which the resumed run will write again.
    """

    def __init__(self, folder: Path, env_id: str, envs: int, state: State | None = None) -> None:
        self._folder = folder
        self._started: float = state["started"] if state else time.time()
        self._rows: int = state["rows"] if state else 0
        self._columns: list[str] = []
        self._unsynced: set[Path] = set()
        self._cut_back(state["sizes"] if state else {})
        header = "#" + json.dumps({"t_start": self._started, "env_id": env_id}) + "\nr,l,t\n"
        for env in range(envs):
            if not self._monitor(env).exists():
                self._append(self._monitor(env), header)

    def _monitor(self, env: int) -> Path:
        return self._folder / f"{env:02d}.monitor.csv"

    def _appended_files(self) -> list[Path]:
        patterns = ("log.txt", "log-rank[0-9][0-9][0-9]*.txt", "[0-9][0-9]*.monitor.csv")
        return [file for pattern in patterns for file in self._folder.glob(pattern)]

    def _cut_back(self, sizes: Mapping[str, int]) -> None:
        for file in self._appended_files():
            if file.name not in sizes:
                file.unlink()
            elif file.stat().st_size > sizes[file.name]:
                os.truncate(file, sizes[file.name])
        self._rewrite_progress([])

    def _rewrite_progress(self, new_columns: list[str]) -> None:
        """Keeps the rows that count, and gives them empty cells in any new columns."""
        path, rows = self._folder / PROGRESS, []
        if self._rows and path.exists():
            with path.open(newline="", encoding="utf-8") as stream:
                rows = list(itertools.islice(csv.reader(stream), self._rows + 1))
        self._columns = (rows[0] if rows else []) + new_columns
        self._rows = len(rows[1:])
        blank = [""] * len(new_columns)
        table = [self._columns, *(row + blank for row in rows[1:])] if self._columns else []
        files.replace(path, _csv_lines(table))

    def _append(self, path: Path, text: str) -> None:
        with path.open("a", encoding="utf-8") as stream:
            stream.write(text)
        self._unsynced.add(path)

    def note(self, message: str) -> None:
        self._append(self._folder / "log.txt", message + "\n")

    def write(self, rows: Sequence[Mapping[str, Any]], episodes: Iterable[Episode]) -> None:
        """Logs an update. `rows` has each rank's columns, and rank 0's go to `progress.csv`."""
        for episode in episodes:
            seconds = round(episode.ended_at - self._started, 6)
            line = f"{round(episode.score, 6)},{episode.length},{seconds}\n"
            self._append(self._monitor(episode.env), line)
        for rank, row in enumerate(rows):
            name = f"log-rank{rank:03d}.txt" if rank else "log.txt"
            self._append(self._folder / name, _table(row))
        if new_columns := [name for name in rows[0] if name not in self._columns]:
            self._rewrite_progress(new_columns)
        self._append(self._folder / PROGRESS, _csv_lines([map(rows[0].get, self._columns)]))
        self._rows += 1

    def get_state(self) -> State:
        """Also waits for the disk, so that a checkpoint is never ahead of its logs."""
        while self._unsynced:
            files.sync(self._unsynced.pop())
        sizes = {file.name: file.stat().st_size for file in self._appended_files()}
        return {"started": self._started, "rows": self._rows, "sizes": sizes}


def _csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _table(row: Mapping[str, Any]) -> str:
    cells = {k: f"{v:.3g}" if isinstance(v, float) else str(v) for k, v in sorted(row.items())}
    left, right = max(map(len, cells)), max(map(len, cells.values()))
    rule = "-" * (left + right + 7)
    lines = [f"| {name:<{left}} | {value:<{right}} |" for name, value in cells.items()]
    return "\n".join([rule, *lines, rule, ""])
