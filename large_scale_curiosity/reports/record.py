"""The run's own record of all that it logs, from which the log files can be written again."""

import contextlib
import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NotRequired, TypedDict

from .. import files
from ..interfaces import State

RECORD = "logs.record"


class Entry(TypedDict):
    """One addition to the logs.

    Attributes:
        text: The lines that each file gains, by its name.
        columns: The columns that `progress.csv` gains before those lines.
        salvaged_for: The checkpoint's state, if the text was read back from the log files.
    """

    text: dict[str, str]
    columns: NotRequired[list[str]]
    salvaged_for: NotRequired[State]


class Record:
    """A line of JSON for each entry. Its state is a place in the file, and a checksum up to it."""

    def __init__(self, folder: Path) -> None:
        self._file = (folder / RECORD).open("a+b")
        files.sync(folder)
        self._size = self._crc32 = 0

    def find(self, state: State | None) -> bool:
        """Goes to the place that a checkpoint's `state` names, if all before it is intact."""
        self._size = self._crc32 = 0
        self._file.seek(0)
        if state is None:
            return True
        for line in self._file:
            self._count(line)
            if self.get_state() == state.get("record"):
                return True
            # A run that salvaged its logs may have been killed before its next checkpoint.
            if self._size == len(line) and _parsed(line).get("salvaged_for") == state:
                return True
        self._size = self._crc32 = 0
        return False

    def before(self) -> Iterator[Entry]:
        """The entries up to the current place."""
        self._file.seek(0)
        while self._file.tell() < self._size:
            yield json.loads(self._file.readline())

    def after(self) -> Iterator[Entry]:
        """The entries that an earlier process wrote past the current place."""
        self._file.seek(self._size)
        return map(_parsed, self._file)

    def drop_the_rest(self) -> None:
        self._file.truncate(self._size)

    def append(self, entry: Entry) -> None:
        line = json.dumps(entry).encode() + b"\n"
        self._file.write(line)
        self._file.flush()
        self._count(line)

    def _count(self, line: bytes) -> None:
        self._size, self._crc32 = self._size + len(line), zlib.crc32(line, self._crc32)

    def get_state(self) -> State:
        return {"size": self._size, "crc32": self._crc32}

    def sync(self) -> None:
        if not self._file.closed:
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def _parsed(line: bytes) -> Entry:
    """An empty entry stands for a line that a crash left unfinished."""
    with contextlib.suppress(ValueError, TypeError, KeyError):
        entry: Entry = json.loads(line)
        if isinstance(entry["text"], dict):
            return entry
    return {"text": {}}
