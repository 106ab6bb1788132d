"""A column of each run, as curves."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from ..errors import UsageError, suggestion
from ..interfaces import Array
from ..reports.curves import Curve
from ..reports.logs import PROGRESS
from ..reports.progress_reader import ProgressTable, Series, monitor_curve
from .runs import Run

Say = Callable[[str], None]


class NoValues(UsageError):
    """The runs have the column, but nothing in it yet."""


def read_log(run: str | os.PathLike[str]) -> dict[str, Array]:
    """The columns of a run's `progress.csv`, with NaN for empty cells. Those of text are `str`."""
    path = Path(run).expanduser()
    if not (path := path / PROGRESS if path.is_dir() else path).is_file():
        raise UsageError(f"There is no {path}.")
    table = ProgressTable(path)
    return {name: table.numbers_or_text(name) for name in table.header if name}


def read_curves(runs: Sequence[Run], column: str, by_episodes: bool, say: Say) -> list[Curve]:
    """Runs that lack the column, and other programs' files that we cannot read, are left out."""
    curves, skipped, names = [], [], set[str]()
    for run in runs:
        try:
            series, program = _series(run, column, by_episodes, names)
        except UsageError as error:
            if run.flags or len(runs) == 1:
                raise
            skipped.append(f"Left out: {error}")
            continue
        if series is None or not len(series[0]):
            skipped.append(f"Left out {run.progress}, which has no value of {column}.")
        else:
            curves.append((run, _curve(run, series, program)))
    if not curves:
        is_known = column.lower() in names
        hint = "" if is_known else suggestion(column, names)
        raise (NoValues if is_known else UsageError)(f"No run has any value of {column}.{hint}")
    for message in skipped:
        say(message)
    return _without_repeats(curves, say)


def _series(run: Run, column: str, by_episodes: bool, names: set[str]) -> tuple[Series | None, str]:
    """With the program that wrote it. Adds the file's columns to `names`."""
    if run.progress in run.monitors:
        return monitor_curve(run.monitors, column), "monitor files"
    table = ProgressTable(run.progress)
    names.update(table.names)
    name = table.own_name(column)
    series = table.curve(name, by_episodes) if name and len(table) else None
    return series, table.program or "2018 program"


def _curve(run: Run, series: Series, program: str) -> Curve:
    steps, values, updates, episodes = series
    frames, method = run.frames_per_step, run.method
    # Stable-Baselines3 puts each environment's monitor under Atari's frame skip.
    counts_frames = run.progress.name == "0.monitor.csv"
    if not run.flags:
        method = f"{method} ({program})" if method else program
    x = steps * (frames if frames and not counts_frames else 1)
    return Curve(run.game, method, x, values, updates, "frames" if frames else "steps", episodes)


def _without_repeats(curves: list[tuple[Run, Curve]], say: Say) -> list[Curve]:
    """A seed that was run again gives the same values, which are no second sample."""
    kept: dict[tuple[str, str, str], list[tuple[Run, Curve]]] = {}
    for run, curve in sorted(curves, key=lambda pair: -len(pair[1].x)):
        seed = str(run.flags.get("seed", run.progress))  # Other programs' runs never repeat.
        alike = kept.setdefault((run.game, run.method, seed), [])
        if first := next((earlier for earlier, whole in alike if whole.begins_with(curve)), None):
            say(f"Left out {run.progress}, which repeats the seed and values of {first.progress}.")
        else:
            alike.append((run, curve))
    distinct = {run.progress for alike in kept.values() for run, _ in alike}
    return [curve for run, curve in curves if run.progress in distinct]
