"""Reads the logs back from their files, for a run whose record is lost or that never had one.

Its checkpoint still says how many rows `progress.csv` had, and how long each other file was.
"""

import contextlib
from pathlib import Path

from ..errors import UsageError
from ..interfaces import State
from .log_files import MONITOR, PROGRESS, csv_line, encoded, is_log, listed
from .progress_reader import ProgressTable
from .record import Entry
from .spreadsheet import Table

_UNREADABLE = (UsageError, FileNotFoundError)


def salvage(
    folder: Path, state: State, timesteps: int, monitor_header: str
) -> tuple[Entry, Entry, list[str]]:
    """What was logged up to the checkpoint and after it, and what to tell the user."""
    columns, rows = _progress_rows(folder / PROGRESS)
    early = [line for steps, line in rows if steps <= timesteps]
    kept = Entry(text={PROGRESS: "".join(early)}, columns=columns, salvaged_for=state)
    later = Entry(text={PROGRESS: "".join(line for _, line in rows[len(early) :])})
    lost, doubtful = [], []
    if len(early) < state["rows"]:
        lost.append(f"{state['rows'] - len(early):,} of the {state['rows']:,} rows of {PROGRESS}")
        later["text"].clear()  # Someone has changed the file, so its later rows may be theirs.
    if early and not _begins_with(folder / PROGRESS, csv_line(columns) + "".join(early)):
        doubtful.append(PROGRESS)

    for name, size in sorted(state["sizes"].items()):
        if not is_log(name):
            continue
        path, is_monitor = folder / name, name.endswith(MONITOR)
        text = encoded(monitor_header + _episode_lines(path) if is_monitor else _text(path))
        if text[size - 1 : size] == b"\n":
            kept["text"][name] = text[:size].decode()
            # Lines after the checkpoint may be dropped only if they are clearly the run's own.
            rest = text[size:].decode().splitlines(keepends=True)
            own = (line for line in rest if is_monitor or line.startswith(("|", "---")))
            later["text"][name] = "".join(own)
            if path.exists() and not _begins_with(path, kept["text"][name]):
                doubtful.append(name)
        else:
            # The checkpoint's place in the file is unknown, and a guess could repeat episodes.
            kept["text"][name] = monitor_header if is_monitor else ""
            lost.append(f"the earlier {'episodes' if is_monitor else 'lines'} of {name}")

    remarks = []
    if lost:
        remarks.append(f"The run has no record of its logs, and cannot rebuild {listed(lost)}.")
    if doubtful:
        remarks.append(
            f"Read back from changed files: {listed(doubtful)}. The run has no record of its "
            "logs, and cannot rebuild values that were rounded or edited there."
        )
    return kept, later, remarks


def _progress_rows(path: Path) -> tuple[list[str], list[tuple[float, str]]]:
    """The columns, and each row's steps and line, in order."""
    with contextlib.suppress(*_UNREADABLE):
        table = ProgressTable(path)
        # Summaries may have capitals, which the tidied names lack.
        names = table.header if "timesteps" in table.header else table.names
        places = [place for place, name in enumerate(names) if name]
        lines = {
            steps: csv_line(row[place] for place in places)
            for steps, row in zip(table.column("timesteps"), table.plain_rows(), strict=True)
            if steps >= 0
        }
        return [names[place] for place in places], sorted(lines.items())
    return [], []


def _episode_lines(path: Path) -> str:
    with contextlib.suppress(*_UNREADABLE):
        table = Table(path, ["r"])
        episodes = zip(*(table.column(name).tolist() for name in "rlt"), strict=True)
        return "".join(f"{score},{length:.0f},{seconds}\n" for score, length, seconds in episodes)
    return ""


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""


def _begins_with(path: Path, text: str) -> bool:
    return path.read_bytes().startswith(encoded(text))
