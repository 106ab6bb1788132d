"""Where an agent has been, and when, in a size that does not grow with the run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..interfaces import Array, State

MOST_CELLS = 64
"""Along each axis, give or take one. Cells double in size when the agent goes further."""
MOST_PERIODS = 16
_LEAST_PENDING = 2**15  # Steps. Sorting them in any sooner would cost more than 1% of a run.
_PERIOD, _CELL, _COUNT, _FIRST = 0, slice(1, 3), 3, 4


@dataclass(frozen=True)
class Visits:
    """It never changes, so a snapshot need not copy it.

    Attributes:
        rows: For each period and cell (x, y): the visits, and the run's steps after the first.
        exponents: A cell's sides are 2 to these powers.
        whole: For each axis, whether all positions were whole numbers.
        period: The steps in a period, which doubles as the run goes on.
        steps: Those of the run so far.
        pending: Positions `[n, 2]` that are not in `rows` yet, each with the steps after them.
    """

    rows: Array = field(default_factory=lambda: np.empty((0, 5), np.int64))
    exponents: Array = field(default_factory=lambda: np.full(2, -60))
    whole: Array = field(default_factory=lambda: np.ones(2, bool))
    period: int = 0
    steps: int = 0
    pending: tuple[tuple[int, Array], ...] = ()

    def added(self, positions: Array, steps: int) -> Self:
        """With one more update's positions, in which NaN is unknown."""
        pending = (*self.pending, (steps, positions))
        visits = replace(self, period=self.period or len(positions), steps=steps, pending=pending)
        is_due = len(pending) * len(positions) > max(_LEAST_PENDING, 2 * len(self.rows))
        return visits.settled() if is_due else visits

    def settled(self, least_exponents: Array | int = -60) -> Self:
        """With nothing pending, and cells of at least the given size."""
        points = np.concatenate([np.empty((0, 2)), *(each for _, each in self.pending)])
        steps = np.repeat([n for n, _ in self.pending], [len(x) for _, x in self.pending])
        known = np.isfinite(points[:, 0]) & np.isfinite(points[:, 1])
        points, steps, rows = points[known], steps[known].astype(np.int64), self.rows.copy()
        if not len(points) and not len(rows):
            return replace(self, pending=())
        whole = self.whole & [(axis == np.floor(axis)).all() for axis in points.T]
        needed = _exponents_for(np.concatenate([points, np.ldexp(self.cells, self.exponents)]))
        needed = np.maximum(needed, np.where(whole, 0, -60))
        exponents = np.maximum(np.maximum(self.exponents, least_exponents), needed)
        period = self.period
        while self.steps > MOST_PERIODS * period:
            period *= 2
        rows[:, _CELL] >>= np.minimum(exponents - self.exponents, 63)
        rows[:, _PERIOD] //= period // self.period
        cells = np.floor(np.ldexp(points, -exponents)).astype(np.int64)
        new = np.column_stack([(steps - 1) // period, cells, np.ones_like(steps), steps])
        rows = _merged(np.concatenate([rows, new]))
        return replace(self, rows=rows, exponents=exponents, whole=whole, period=period, pending=())

    @property
    def cells(self) -> Array:
        """Of each row, `[n, 2]`."""
        return self.rows[:, _CELL]

    def coverage(self) -> tuple[Array, Array]:
        """The run's steps at each time that it found new cells, and the cells found by then."""
        rows = self.rows.copy()
        rows[:, _PERIOD] = 0
        steps, found = np.unique(_merged(rows)[:, _FIRST], return_counts=True)
        return steps, found.cumsum()

    def spans(self, most: int) -> list[tuple[int, int, Array, Array]]:
        """Near-equal stretches of the run: their first and last steps, cells, and visits."""
        periods = np.arange(self.rows[:, _PERIOD].min(), (self.steps - 1) // self.period + 1)
        spans = []
        for group in np.array_split(periods, min(most, len(periods))):
            rows = self.rows[np.isin(self.rows[:, _PERIOD], group)]
            first, last = group[0] * self.period, min((group[-1] + 1) * self.period, self.steps)
            spans.append((int(first), int(last), rows[:, _CELL], rows[:, _COUNT]))
        return spans

    def get_state(self) -> State:
        return dict(vars(self))


def on_one_grid(runs: Sequence[Visits]) -> list[Visits]:
    """Each settled, with cells of one size that suits them all together."""
    runs = [run.settled() for run in runs]
    joint = _exponents_for(np.concatenate([np.ldexp(run.cells, run.exponents) for run in runs]))
    exponents = np.max([joint, *(run.exponents for run in runs)], 0)
    return [run.settled(exponents) for run in runs]


def _exponents_for(points: Array) -> Array:
    """Those of the smallest cells of which `MOST_CELLS` span these points."""
    axes = points.T.copy()
    low, high = axes.min(1), axes.max(1)
    side = np.maximum(high / MOST_CELLS - low / MOST_CELLS, np.ldexp(abs(high), -40) + 1e-18)
    return np.asarray(np.ceil(np.log2(side)), int)


def _merged(rows: Array) -> Array:
    """One row for each period and cell."""
    places = [column - column.min() for column in rows.T[:_COUNT]]
    keys = np.ravel_multi_index(places, [column.max() + 1 for column in places])
    counts = np.bincount(keys, rows[:, _COUNT]).astype(np.int64)
    firsts, examples = np.full(len(counts), np.iinfo(np.int64).max), np.zeros(len(counts), int)
    np.minimum.at(firsts, keys, rows[:, _FIRST])
    examples[keys] = np.arange(len(keys))
    (used,) = counts.nonzero()
    return np.column_stack([rows[examples[used], :_COUNT], counts[used], firsts[used]])
