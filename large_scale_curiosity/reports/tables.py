"""The table of final scores."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np
from scipy import stats
from tabulate import tabulate

from .curves import Curve, bootstrap_interval, grouped, interquartile_mean

ENOUGH_RUNS = 4
"""The fewest runs for an interquartile mean. With fewer, it would equal the plain mean."""

_HEADER = ("game", "method", "runs", "shortest", "longest", "mean", "stderr", "IQM", "low", "high")
Row = list[str | int | float | None]


def final_scores(curves: Sequence[Curve], last: int) -> list[Row]:
    """Each group's scores over the `last` updates. `low` and `high` bound the IQM at 95%."""
    rows = []
    for game, methods in grouped(curves).items():
        for method, seeds in methods.items():
            scores = np.array([seed.final_score(last) for seed in seeds])
            lengths = [int(seed.x[-1]) for seed in seeds]
            row: Row = [game, method, len(seeds), min(lengths), max(lengths), float(scores.mean())]
            row.append(float(stats.sem(scores)) if len(seeds) > 1 else None)
            if len(seeds) >= ENOUGH_RUNS:
                row += [
                    float(interquartile_mean(scores)),
                    *bootstrap_interval(scores, interquartile_mean),
                ]
            rows.append(row)
    return rows


def render(rows: list[Row], style: str) -> str:
    """As `markdown`, `csv` or `latex`. Names stay text in each."""
    width = max(map(len, rows))
    cells = [[_cell(value, style) for value in [*row, *[None] * width][:width]] for row in rows]
    if style == "csv":
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([_HEADER[:width], *cells])
        return text.getvalue().rstrip("\n")
    layout = {"markdown": "pipe", "latex": "latex_booktabs"}[style]
    align = ["left"] * 2 + ["right"] * (width - 2)
    return str(tabulate(cells, _HEADER[:width], layout, disable_numparse=True, colalign=align))


def _cell(value: str | float | None, style: str) -> str:
    if value is None:
        return ""
    if isinstance(value, int):
        return str(value) if style == "csv" else f"{value:,}"
    if isinstance(value, float):
        return f"{value:.6g}" if style == "csv" or abs(value) >= 1000 else f"{value:.4g}"
    text = " ".join(value.split())
    if style == "markdown":
        return re.sub(r"([\\|`*<>\[\]])", r"\\\1", text)
    return "'" + text if style == "csv" and text.startswith(tuple("=+-@")) else text
