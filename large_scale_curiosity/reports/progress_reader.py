"""Reads learning curves: ours, the 2018 program's, Baselines' and Stable-Baselines3's."""

import contextlib
import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UsageError
from ..interfaces import Array
from .spreadsheet import Table

SCORE = "eprew_recent"
"""The mean return of the episodes that ended in an update."""

# Ours and the 2018 program's, then Stable-Baselines3's, then those of Baselines' algorithms.
_STEPS = ("timesteps", "time/total_timesteps", "misc/total_timesteps", "total_timesteps")
_STEPS_TOO = ("timestepssofar", "total/steps", "steps")
_LAST_100 = (
    "rollout/ep_rew_mean",
    "eprewmean",
    "rollout/return_history",
    "mean_100_episode_reward",
)
_LENGTHS = ("rollout/ep_len_mean", "eplenmean")
_OTHER_NAMES = {SCORE: _LAST_100, "eprew": _LAST_100, "eplen": _LENGTHS}
_MOST_POINTS = 2000  # Of a curve from monitor files.

Series = tuple[Array, Array, Array, Array | None]
"""Steps, values, each one's update, and the episodes behind each if it is their mean."""


class ProgressTable(Table):
    """A row for each update."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, ["n_updates", *_STEPS, *_STEPS_TOO])

    @property
    def program(self) -> str:
        """The one whose columns it has, if that is not the 2018 program or ours."""
        if self.has(_STEPS[1]):
            return "Stable-Baselines3"
        return "Baselines" if any(map(self.has, _LAST_100)) else ""

    @functools.cached_property
    def steps(self) -> Array:
        """The steps taken by each row. The 2018 program does not log them, but they follow."""
        for name in filter(self.has, _STEPS if self.has("n_updates") else _STEPS + _STEPS_TOO):
            return self.column(name)
        per_update = np.round(np.nanmedian(self.column("tps") / self.column("ups")))
        steps: Array = self.column("n_updates") * per_update
        return steps

    def own_name(self, name: str) -> str | None:
        """What this file calls one of our columns."""
        return next(filter(self.has, [name, *_OTHER_NAMES.get(name.lower(), ())]), None)

    def series(self, name: str) -> tuple[Array, Array]:
        """The steps and values of the rows that have both, in order."""
        steps, values = self.steps, self.column(name)
        known = np.flatnonzero(np.isfinite(steps) & np.isfinite(values))
        # Rows that were pasted twice count once.
        pairs = np.unique(np.stack([steps[known], values[known]], 1), axis=0)
        repeats = pairs[1:, 0][np.diff(pairs[:, 0]) == 0]
        if len(repeats):
            raise UsageError(f"{self.path} has two values of {name} at step {repeats[0]:,.0f}.")
        return pairs[:, 0], pairs[:, 1]

    def curve(self, name: str, by_episodes: bool) -> Series:
        """With `by_episodes`, the score leaves out the updates that ended none."""
        steps, values = self.series(name)
        updates = np.searchsorted(np.unique(self.steps), steps)
        if not (by_episodes and name.lower() == SCORE and self.has("epcount") and len(steps)):
            return steps, values, updates, None
        if not len((counts := self.series("epcount"))[0]):
            return steps, values, updates, None
        ended = np.diff(np.interp(steps, *counts), prepend=0)
        kept = ended > 0
        return steps[kept], values[kept], updates[kept], ended[kept]


def monitor_header(path: Path) -> dict[str, Any]:
    """The JSON above a monitor file's columns, or nothing."""
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        top = stream.read(10_000)
    with contextlib.suppress(ValueError):
        return dict(json.JSONDecoder().raw_decode(top[top.index("{") :])[0])
    return {}


def _start_of(monitor: Path) -> float:
    start = monitor_header(monitor).get("t_start")
    return start if isinstance(start, int | float) else 0


def monitor_curve(paths: Sequence[Path], name: str) -> Series | None:
    """Scores or lengths from one run's monitor files, whose episodes are put in order of time."""
    column = {SCORE: "r", "eprew": "r", "eplen": "l"}.get(name.lower())
    found = [np.empty((3, 0))]
    for path in paths if column else ():
        if len(table := Table(path, ["r"])):
            times = table.column("t") + _start_of(path)
            found.append(np.array([times, table.column("l"), table.column(str(column))]))
    episodes = np.concatenate(found, 1)
    episodes = episodes[:, np.isfinite(episodes[:2]).all(0)]
    if not np.isfinite(episodes[2]).any():
        return None
    _, lengths, values = episodes[:, episodes[0].argsort(stable=True)]
    steps, values = lengths.cumsum()[np.isfinite(values)], values[np.isfinite(values)]
    # Equal stretches of steps stand in for updates.
    stretches = np.ceil(steps / max(steps[-1], 1) * _MOST_POINTS).astype(int) - 1
    updates, firsts, counts = np.unique(stretches, return_index=True, return_counts=True)
    return steps[firsts + counts - 1], np.add.reduceat(values, firsts) / counts, updates, counts
