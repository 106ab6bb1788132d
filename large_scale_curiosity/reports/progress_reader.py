"""Reads the learning curves in a `progress.csv`, ours or the 2018 program's."""

import functools
from pathlib import Path

import numpy as np

from ..errors import UsageError
from ..interfaces import Array
from .spreadsheet import Table


class ProgressTable(Table):
    """A row for each update."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, ["timesteps", "n_updates"])

    @functools.cached_property
    def steps(self) -> Array:
        """The steps taken by each row. The 2018 program does not log them, but they follow."""
        if self.has("timesteps"):
            return self.column("timesteps")
        per_update = np.round(np.nanmedian(self.column("tps") / self.column("ups")))
        steps: Array = self.column("n_updates") * per_update
        return steps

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
