"""Draws learning curves in the paper's manner: a panel a game, and a colour a method."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from .. import files
from ..errors import UsageError
from .curves import Curve, band, grouped

FORMATS = (".png", ".pdf", ".svg")
_CREDIT = "Dashed: Burda et al. (2018), Figure 2, means of three seeds, read from a plot."
_MOST_PANELS = 100


def check_figure_path(out: Path) -> None:
    if out.suffix.lower() not in FORMATS:
        raise UsageError(f"A figure's name must end in {', '.join(FORMATS)}, unlike {out}.")


def paper_curves() -> list[Curve]:
    file = files.DATA / "figure2.csv"
    points: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for row in csv.DictReader(file.read_text().splitlines()[1:]):
        point = (1e6 * float(row["frames_millions"]), float(row["mean_return"]))
        points.setdefault((row["game"], row["features"]), []).append(point)
    return [Curve(*key, *np.array(found).T) for key, found in points.items()]


def draw(curves: Sequence[Curve], column: str, smooth: float, paper: bool, out: Path) -> None:
    games = grouped(curves)
    if len(games) > _MOST_PANELS:
        raise UsageError(f"These runs have {len(games)} games; a figure holds {_MOST_PANELS}.")
    methods = sorted({curve.method for curve in curves})
    palette: Any = matplotlib.colormaps["tab10" if len(methods) <= 10 else "tab20"]
    colours = {method: palette(place % palette.N) for place, method in enumerate(methods)}
    columns = min(len(games), 3 if len(games) != 4 else 2)
    rows = math.ceil(len(games) / columns)
    published = paper_curves() if paper else []
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=(max(4.4 * columns, 6.4), 3.4 * rows + 0.5), layout="constrained")
        for place, (game, by_method) in enumerate(games.items(), 1):
            axes = figure.add_subplot(rows, columns, place, title=game, ylabel=column)
            _panel(axes, by_method, colours, smooth, [c for c in published if c.game == game])
        note = "Lines are means over seeds, and bands one standard error."
        figure.supxlabel(note + ("\n" + _CREDIT) * paper, fontsize=8, color="0.35")
        out.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(out, dpi=130)


def _panel(
    axes: Any,
    by_method: dict[str, list[Curve]],
    colours: dict[str, Any],
    smooth: float,
    published: list[Curve],
) -> None:
    lines, reach = {}, 0.0
    paper_colours: dict[str, Any] = {}
    for method, seeds in by_method.items():
        x, mean, error = band(seeds, smooth)
        marker = "o" if x[0] == x[-1] else None
        (line,) = axes.plot(x, mean, color=colours[method], linewidth=1.4, marker=marker)
        axes.fill_between(x, mean - error, mean + error, color=colours[method], alpha=0.25, lw=0)
        lines[f"{method}, {len(seeds)} run{'s' * (len(seeds) > 1)}"] = line
        reach = max(reach, x[-1])
        paper_colours.setdefault(method.split()[0], colours[method])
    # Show the paper's curves for the features that were run or, if none was, all of them.
    matching = [curve for curve in published if curve.method in paper_colours]
    for number, curve in enumerate(matching or published):
        shown = max(2, int(np.searchsorted(curve.x, 1.25 * reach, "right")))
        colour = paper_colours.get(curve.method, str(0.15 * number))
        (line,) = axes.plot(curve.x[:shown], curve.y[:shown], "--", color=colour, linewidth=1.1)
        lines[f"paper, {curve.method}"] = line
    axes.set_xlabel(seeds[0].unit)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    axes.legend(list(lines.values()), list(lines), fontsize=8)
