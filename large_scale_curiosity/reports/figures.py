"""Draws learning curves in the paper's manner: a panel a task, and a colour a method."""

import csv
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from .. import files
from ..errors import UsageError
from . import style
from .curves import Curve, band, grouped

_MOST_PANELS = 100


@dataclass(frozen=True)
class Look:
    """The user's choices. `size` is in inches."""

    ylabel: str
    xlabel: str = ""
    title: str = ""
    size: Sequence[float] | None = None


def paper_curves(titles: Mapping[str, str]) -> list[Curve]:
    """Figure 2's, with the `titles` of its feature spaces."""
    file = files.DATA / "figure2.csv"
    points: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for row in csv.DictReader(file.read_text().splitlines()[1:]):
        point = (1e6 * float(row["frames_millions"]), float(row["mean_return"]))
        points.setdefault((row["game"], titles[row["features"]]), []).append(point)
    arrays = {key: np.array(found).T for key, found in points.items()}
    return [Curve(*key, x, y, np.arange(len(x))) for key, (x, y) in arrays.items()]


def draw(
    curves: Sequence[Curve],
    smooth: float,
    look: Look,
    published: Sequence[Curve] = (),
    paper: bool = False,
) -> Figure:
    games = grouped(curves)
    if len(games) > _MOST_PANELS:
        raise UsageError(f"These runs have {len(games)} tasks; a figure holds {_MOST_PANELS}.")
    columns = min(len(games), 3 if len(games) != 4 else 2)
    rows = math.ceil(len(games) / columns)
    looks = style.lines_of(curve.method for curve in curves)
    size = look.size or (max(3.8 * columns, 5.5), 2.8 * rows + 0.6 + 0.1 * len(looks))
    with style.drawing():
        figure = style.Inline(figsize=(size[0], size[1]), layout="constrained")
        lines: dict[str, Any] = dict.fromkeys(looks)
        for place, (game, by_method) in enumerate(games.items(), 1):
            axes, reach = figure.add_subplot(rows, columns, place, title=game), 0.0
            for method, seeds in by_method.items():
                x, mean, error = band(seeds, smooth, paper)
                marker = "o" if x[0] == x[-1] else None
                (lines[method],) = axes.plot(x, mean, lw=1.4, marker=marker, **looks[method])
                colour, reach = looks[method]["color"], max(reach, x[-1])
                axes.fill_between(x, mean - error, mean + error, color=colour, alpha=0.2, lw=0)
            own = {method: looks[method]["color"] for method in by_method}
            lines |= _add_published(axes, [c for c in published if c.game == game], own, reach)
            axes.set(xlabel=look.xlabel or seeds[0].unit.capitalize(), ylabel=look.ylabel)
            axes.set_xlim(left=0)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.grid(alpha=0.3)
        if look.title:
            figure.suptitle(look.title)
        style.add_legend(figure, lines)
    return figure


def _add_published(
    axes: Any, published: Sequence[Curve], colours: Mapping[str, str], reach: float
) -> dict[str, Any]:
    """The paper's curves for the features that were run or, if none was, all of them."""

    def colour_of(curve: Curve) -> str | None:
        return next((c for name, c in colours.items() if name.startswith(curve.method)), None)

    lines = {}
    for number, curve in enumerate(list(filter(colour_of, published)) or published):
        shown = max(2, int(np.searchsorted(curve.x, 1.25 * reach, "right")))
        colour = colour_of(curve) or str(0.25 * number)
        (line,) = axes.plot(curve.x[:shown], curve.y[:shown], "--", color=colour, lw=1.1)
        lines[f"{curve.method}, Burda et al. (2018)"] = line
    return lines
