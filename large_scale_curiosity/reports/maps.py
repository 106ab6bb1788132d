"""Draws where agents have been, and the moments that surprised one most."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogFormatter, MaxNLocator

from ..interfaces import Array
from ..maths.visits import Visits, on_one_grid
from . import style

_TIMES = 4
_SHORT = EngFormatter(sep="")


@dataclass(frozen=True)
class Traveller:
    """A run, and where it went."""

    method: str
    seed: int
    visits: Visits


@dataclass(frozen=True)
class Moment:
    step: int
    bonus: float
    action: str
    before: Array
    after: Array


class _PlainLog(LogFormatter):
    """Labels the usual ticks of a log scale without TeX, which our figures do not parse."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def draw_visits(task: str, runs: Sequence[Traveller]) -> Figure:
    """A row of heat maps for each run, over their coverage. All share one size of cell."""
    every = on_one_grid([run.visits for run in runs])
    exponents = every[0].exponents
    cells = np.concatenate([visits.cells for visits in every])
    low, high = cells.min(0), cells.max(0) + 1
    (left, bottom), (right, top) = np.ldexp([low, high], exponents)
    spans = [visits.spans(_TIMES) for visits in every]
    maps = [
        [_shares(cells - low, counts, high - low) for *_, cells, counts in row] for row in spans
    ]
    shown = np.concatenate([each.compressed() for row in maps for each in row])
    scale, is_grid = LogNorm(shown.min() / 1.01, shown.max()), all(v.whole.all() for v in every)
    with style.drawing():
        figure = style.Inline(figsize=(9, 2 * len(runs) + 3.2), layout="constrained")
        places = figure.add_gridspec(len(runs) + 1, _TIMES, height_ratios=[1] * len(runs) + [1.4])
        panels = []
        for row, run in enumerate(runs):
            for column, (first, last, *_) in enumerate(spans[row]):
                axes = figure.add_subplot(places[row, column], facecolor="0.93")
                image = axes.imshow(
                    maps[row][column],
                    norm=scale,
                    origin="lower",
                    aspect="auto",
                    interpolation="nearest",
                    extent=(left, right, bottom, top),
                )
                axes.set_title(f"Steps {_short(first)} to {_short(last)}", fontsize=9)
                axes.set_ylabel("" if column else f"{run.method}\nseed {run.seed}")
                axes.tick_params(labelsize=7, labelleft=not column)
                if is_grid:
                    axes.set(xticks=[], yticks=[])
                panels.append(axes)
        bar = figure.colorbar(
            image, ax=panels, label="Share of steps", aspect=12 * len(runs), format="%g"
        )
        bar.minorformatter = _PlainLog()
        axes = figure.add_subplot(places[-1, :], xlabel="Steps", ylabel="Cells visited")
        looks, lines = style.lines_of(run.method for run in runs), {}
        for run, visits in zip(runs, every, strict=True):
            steps, found = visits.coverage()
            x, y = [0, *steps, visits.steps], [0, *found, found[-1]]
            (lines[run.method],) = axes.step(x, y, where="post", lw=1.4, **looks[run.method])
        axes.xaxis.set_major_formatter(_SHORT)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        figure.suptitle(task)
        style.add_legend(figure, lines)
    return figure


def _short(steps: int) -> str:
    return str(_SHORT(float(f"{steps:.3g}")))


def _shares(cells: Array, counts: Array, size: Array) -> np.ma.MaskedArray:
    """`[y, x]`, masked where there was no visit."""
    total = np.zeros(size[::-1])
    np.add.at(total, (cells[:, 1], cells[:, 0]), counts)
    return np.ma.masked_equal(total / max(total.sum(), 1), 0)


def draw_moments(task: str, moments: Sequence[Moment]) -> Figure:
    """Each moment's picture before and after, three moments to a row."""
    rows, (height, width) = math.ceil(len(moments) / 3), moments[0].before.shape[:2]
    with style.drawing():
        size = (10, 0.5 + rows * (0.5 + 1.6 * min(height / width, 2)))
        figure = style.Inline(figsize=size, layout="constrained")
        figure.suptitle(f"{task}: the steps with the largest bonus, before and after")
        for place, moment in zip(
            figure.subfigures(rows, 3, squeeze=False).flat, moments, strict=False
        ):
            place.suptitle(
                f"Step {moment.step:,}, action {moment.action}: {moment.bonus:.3g}", fontsize=9
            )
            pair = moment.before, moment.after
            for axes, picture in zip(place.subplots(1, 2), pair, strict=True):
                shown = picture if picture.shape[-1] == 3 else picture[..., 0]
                axes.imshow(shown, cmap="gray", vmin=0, vmax=255)
                axes.set_axis_off()
    return figure
