"""What the log files should hold, and how the files on disk are brought back to it."""

import csv
import io
import itertools
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .. import files
from .record import Entry

PROGRESS = "progress.csv"
TEXT_LOG = "log.txt"
MONITOR = ".monitor.csv"
SET_ASIDE = "set-aside"
_LOG_NAME = re.compile(r"progress\.csv|log(-rank\d{3,})?\.txt|\d{2,}\.monitor\.csv")
_NAMES_SHOWN = 4


def csv_line(cells: Iterable[Any]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue()


def monitor_header(started: float, env_id: str) -> str:
    return "#" + json.dumps({"t_start": started, "env_id": env_id}) + "\nr,l,t\n"


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


class Contents:
    """The log files that a record's entries add up to."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.columns: list[str] = []
        self._texts: defaultdict[str, bytearray] = defaultdict(bytearray)
        # The lines of progress.csv, by the number of columns that it had at the time.
        self._rows: defaultdict[int, bytearray] = defaultdict(bytearray)
        self.add(entries)

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.columns += entry.get("columns", [])
            for name, text in entry["text"].items():
                lines = self._rows[len(self.columns)] if name == PROGRESS else self._texts[name]
                lines += encoded(text)

    def progress(self) -> bytes:
        """Earlier rows have empty cells in the columns that came later."""
        header = encoded(csv_line(self.columns)) if self.columns else b""
        return header + b"".join(
            lines.replace(b"\n", b"," * (len(self.columns) - width) + b"\n")
            for width, lines in self._rows.items()
        )

    def files(self) -> dict[str, bytes]:
        # A record names no file but a log, even if it came from someone else.
        texts = {name: bytes(text) for name, text in self._texts.items() if is_log(name)}
        return texts | {PROGRESS: self.progress()}


def is_log(name: str) -> bool:
    return bool(_LOG_NAME.fullmatch(name))


def restore(folder: Path, wanted: Mapping[str, bytes], written: Mapping[str, bytes]) -> list[str]:
    """Makes each file of `written` what is `wanted` of it, and returns what to tell the user.

    Args:
        wanted: The files' contents at the checkpoint. One that is not here is removed.
        written: Their contents when the run stopped. A file that holds anything else has been
            changed by someone, and is set aside.
    """
    changed = []
    for name in sorted(written):
        path, content = folder / name, wanted.get(name, b"")
        found = path.read_bytes() if path.exists() else b""
        if not (written[name].startswith(found) or content.startswith(found)):
            changed.append(f"{name} (now {set_aside(path)})")
        if name not in wanted:
            path.unlink(missing_ok=True)
        elif not (path.exists() and found.startswith(content)):
            files.replace(path, content)
        elif len(found) > len(content):
            os.truncate(path, len(content))
    return (
        [f"Set aside what differs from the run's own logs: {listed(changed)}."] if changed else []
    )


def set_aside(path: Path) -> Path:
    """Moves a file to a new name that no reader of logs looks for, and returns that name."""
    names = (Path(SET_ASIDE, f"{path.stem}-{n}{path.suffix}") for n in itertools.count(1))
    name = next(name for name in names if not os.path.lexists(path.parent / name))
    (path.parent / SET_ASIDE).mkdir(exist_ok=True)
    path.rename(path.parent / name)
    return name


def listed(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
